package writer

import (
	"cmp"
	"reflect"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// Text returns the file as YAML, with the header's lines as a comment above it.
func (f *File) Text(header ...string) (string, error) { return f.text(header, false) }

func (f *File) text(header []string, describeKeys bool) (string, error) {
	root, err := encode(reflect.ValueOf(*f), inventory.Shape(), describeKeys)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	for _, line := range header {
		words := strings.Fields(strings.ToValidUTF8(line, "")) // a line break would end the comment
		text.WriteString("# " + strings.Join(words, " ") + "\n")
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = cmp.Or(encoder.Encode(root), encoder.Close())
	return text.String(), err
}

// encode turns a value of the given shape into YAML. With describeKeys, each key gets its description as a comment.
func encode(value reflect.Value, shape schema.Shape, describeKeys bool) (*yaml.Node, error) {
	if hosts, ok := reflect.TypeAssert[[]Host](value); ok {
		return encodeHosts(hosts, *shape.Items)
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	if value.Kind() != reflect.Struct {
		return node, node.Encode(value.Interface())
	}
	for _, key := range shape.Keys {
		field := value.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, key.Name) })
		if !field.IsValid() || isEmpty(field) {
			continue
		}
		name := &yaml.Node{Kind: yaml.ScalarNode, Value: key.Name}
		content, err := encode(field, key.Shape, describeKeys)
		switch {
		case err != nil:
			return nil, err
		case describeKeys && content.Kind == yaml.ScalarNode:
			content.LineComment = key.Description
		case describeKeys:
			name.HeadComment = key.Description
		}
		node.Content = append(node.Content, name, content)
	}
	return node, nil
}

// encodeHosts writes each host on one line, and as a bare address if it has nothing else.
func encodeHosts(hosts []Host, shape schema.Shape) (*yaml.Node, error) {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, h := range hosts {
		node, err := encode(reflect.ValueOf(h), shape, false)
		if err != nil {
			return nil, err
		}
		node.Style = yaml.FlowStyle
		if h.Address != "" && len(node.Content) == 2 {
			node = node.Content[1]
		}
		list.Content = append(list.Content, node)
	}
	return list, nil
}

func isEmpty(value reflect.Value) bool {
	if value.Kind() == reflect.Map || value.Kind() == reflect.Slice {
		return value.Len() == 0
	}
	return value.IsZero()
}
