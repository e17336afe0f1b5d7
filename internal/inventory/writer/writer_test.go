package writer_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
	"github.com/yurtfleet/yurtfleet/internal/inventory/writer"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// A field without a key would be left out of the file in silence.
func TestEveryFieldIsAKey(t *testing.T) {
	var check func(reflect.Type, schema.Shape)
	check = func(written reflect.Type, shape schema.Shape) {
		if written == reflect.TypeFor[[]writer.Host]() {
			written, shape = written.Elem(), *shape.Items
		}
		if written.Kind() != reflect.Struct {
			return
		}
		shapes := map[string]schema.Shape{}
		for _, key := range shape.Keys {
			shapes[strings.ToLower(key.Name)] = key.Shape
		}
		for field := range written.Fields() {
			inner, isKey := shapes[strings.ToLower(field.Name)]
			require.True(t, isKey, "%s.%s", written, field.Name)
			check(field.Type, inner)
		}
	}
	check(reflect.TypeFor[writer.File](), inventory.Shape())
}

func TestKeysHaveTheReadersSpellingAndOrder(t *testing.T) {
	file := writer.File{Cluster: writer.Cluster{OpenYurt: "none", Raven: true}}
	file.Add(inventory.Edge, writer.Host{Address: "a", Groups: []string{}})
	file.Add(inventory.Edge, writer.Host{Address: "b", Name: "007", Pool: "no", NodeIP: "10.0.0.1", SSH: writer.SSH{Port: 22, User: "pi"}})
	text, err := file.Text("one\nline")
	require.NoError(t, err)
	assert.Equal(t, `# one line
cluster:
  openyurt: none
  raven: true
pools:
  "no": {}
hosts:
  edge:
    - a
    - {name: "007", address: b, nodeIP: 10.0.0.1, pool: "no", ssh: {user: pi, port: 22}}
`, text)
}
