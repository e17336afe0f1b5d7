package inventory

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

func labelsShape() schema.Shape {
	return schema.ListOf(schema.Text().Or(schema.TextMap())).Named("labels")
}

// readLabels reads a mapping, or a list of key=value.
func readLabels(v value) map[string]string {
	labels := map[string]string{}
	add := func(at value, key, text string) {
		if _, repeated := labels[key]; repeated {
			at.fail(fmt.Errorf("the label %q is repeated", key))
		} else if at.ok(checkLabel(key, text)) && at.withinLimit(len(labels)) {
			labels[key] = text
		}
	}
	for _, item := range v.items() {
		if item.is(yaml.MappingNode) {
			for _, e := range item.entries() {
				if e.value.expect(yaml.ScalarNode) {
					add(e.key, e.name, strings.TrimSpace(e.value.node.Value))
				}
			}
			continue
		}
		text, _ := item.text()
		for _, pair := range splitList(text) {
			if key, text, found := strings.Cut(pair, "="); found {
				add(item, strings.TrimSpace(key), strings.TrimSpace(text))
			} else {
				item.fail(invalid(pair, "a label", "write key=value, or key= for an empty value"))
			}
		}
	}
	return labels
}

func checkLabel(key, text string) error {
	switch key {
	case "apps.openyurt.io/nodepool", "apps.openyurt.io/desired-nodepool":
		return hinted("the label "+key+" cannot be set", "it follows the host's pool: set pool instead")
	case "openyurt.io/is-edge-worker":
		return hinted("the label "+key+" cannot be set", "it follows the host's role: list the host under edge or cloud")
	}
	return checkPair("label", key, text)
}

// checkPair applies Kubernetes' rules, which labels and taints share.
func checkPair(kind, key, text string) error {
	const rule = "up to 63 letters, digits, and inner dots, dashes and underscores"
	if len(content.IsLabelKey(key)) > 0 {
		return invalid(key, "a "+kind+" key", "use %s, optionally after a lower-case DNS name and a slash", rule)
	}
	if len(content.IsLabelValue(text)) > 0 {
		return invalid(text, "a "+kind+" value", "use %s", rule)
	}
	return nil
}

func taintsShape() schema.Shape {
	return schema.ListOf(schema.Text().Or(new(Taint).keys().requiring("key", "effect")).Named("taint"))
}

func (t *Taint) keys() keys {
	return keys{
		{"key", textInto(&t.Key), "The taint's key."},
		{"value", textInto(&t.Value), "Its value, which may be left out."},
		{"effect", textInto(&t.Effect), "NoSchedule, PreferNoSchedule or NoExecute."},
	}
}

// readTaints reads a list of key[=value]:Effect, or of mappings as in a Node.
func readTaints(v value) []Taint {
	var taints []Taint
	for _, item := range v.items() {
		taint, ok := readTaint(item)
		if !ok || !item.ok(checkPair("taint", taint.Key, taint.Value)) {
			continue
		}
		if slices.ContainsFunc(taints, taint.sameKeyAndEffect) {
			item.fail(fmt.Errorf("the taint %s:%s is repeated", taint.Key, taint.Effect))
		} else if item.withinLimit(len(taints)) {
			taints = append(taints, taint)
		}
	}
	return taints
}

func readTaint(v value) (taint Taint, ok bool) {
	if v.is(yaml.MappingNode) {
		ok = v.readKeys(taint.keys())
	} else {
		var text, pair string
		text, ok = v.text()
		pair, taint.Effect, _ = strings.Cut(text, ":")
		taint.Key, taint.Value, _ = strings.Cut(pair, "=")
	}
	if !ok {
		return taint, false
	}
	effect, err := oneOf("NoSchedule", "PreferNoSchedule", "NoExecute")(strings.TrimSpace(taint.Effect))
	if err != nil {
		v.fail(hinted("the effect "+err.Error(), "a taint is written key=value:NoSchedule or key:NoSchedule"))
	}
	taint.Effect = effect
	return taint, err == nil
}

// sameKeyAndEffect reports whether a Node can hold only one of the two.
func (t Taint) sameKeyAndEffect(other Taint) bool {
	return t.Key == other.Key && t.Effect == other.Effect
}

func mergeTaints(pool, host []Taint) []Taint {
	var taints []Taint
	for _, taint := range pool {
		if !slices.ContainsFunc(host, taint.sameKeyAndEffect) {
			taints = append(taints, taint)
		}
	}
	return append(taints, host...)
}
