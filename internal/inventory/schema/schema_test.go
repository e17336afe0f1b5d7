package schema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
	"github.com/yurtfleet/yurtfleet/inventory"
)

const shippedSchema = "../../../docs/inventory.schema.json"

func TestTheShippedSchemaIsCurrent(t *testing.T) {
	shipped, err := os.ReadFile(shippedSchema)
	require.NoError(t, err)
	current, err := schema.JSON(inventory.Shape())
	require.NoError(t, err)
	assert.JSONEq(t, current, string(shipped), "run: yurtfleet inventory schema > docs/inventory.schema.json")
}

func TestTheSchemaTakesTheExamplesAndFindsMistakes(t *testing.T) {
	compiled, err := jsonschema.NewCompiler().Compile(shippedSchema)
	require.NoError(t, err)
	check := func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value))
		return compiled.Validate(value)
	}
	paths, _ := filepath.Glob("../../../examples/*.yaml")
	require.NotEmpty(t, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NoError(t, check(string(text)), path)
	}
	require.NoError(t, check("pools: {a: {labels: [{b: c}, d=e]}}"))
	for _, text := range []string{
		"hosts: {egde: [a]}", "hosts: {edge: [{pool: a}]}", "cluster: {network: {cni: weave}}",
		"ssh: {password: {evn: A}}", "pools: {a: {sight: b}}",
		"pools: {a: {taints: {key: a, valeu: b, effect: NoSchedule}}}",
	} {
		assert.Error(t, check(text), text)
	}
}

// eachMapping visits the mappings with fixed keys, each with a document that has the word KEY as its only key.
func eachMapping(shape schema.Shape, document string, visit func(document string, keys []schema.Key)) {
	in := func(inner string) string { return strings.Replace(document, "KEY", inner, 1) }
	if shape.Alternative != nil {
		eachMapping(*shape.Alternative, document, visit)
	}
	switch {
	case shape.Items != nil:
		eachMapping(*shape.Items, in("[KEY]"), visit)
	case shape.Values != nil:
		eachMapping(*shape.Values, in("{a: KEY}"), visit)
	case shape.Keys != nil:
		for _, key := range shape.Keys {
			eachMapping(key.Shape, in("{"+key.Name+": KEY}"), visit)
		}
		visit(in("{KEY: 1}"), shape.Keys)
	}
}

// A key's shape is declared beside its reader, so the two could differ. The hint for an unknown key lists what the reader knows there.
func TestTheSchemaHasTheReadersKeysAndTheManualHasThemAll(t *testing.T) {
	var manual string
	for _, page := range []string{"inventory", "customising", "addons", "artifacts"} {
		text, err := os.ReadFile("../../../docs/" + page + ".md")
		require.NoError(t, err)
		manual += string(text)
	}
	hint := regexp.MustCompile(`(?s)unknown key "zzzzzzzzzzzz".*?hint: the keys here are ([^\n]*?)(?:,? and (\d+) more)?(?:\n|$)`)
	eachMapping(inventory.Shape(), "KEY", func(document string, keys []schema.Key) {
		document = strings.Replace(document, "{content:", "{path: /a, content:", 1) // it is read only if there is a path
		_, err := inventory.Parse(strings.NewReader(strings.Replace(document, "KEY", "zzzzzzzzzzzz", 1)), "inventory", ".")
		require.Error(t, err, document)
		found := hint.FindStringSubmatch(err.Error())
		require.NotNil(t, found, err.Error())
		more, _ := strconv.Atoi(found[2])
		assert.Len(t, keys, len(strings.Split(found[1], ", "))+more, "%s: %s", document, found[1])
		for _, key := range keys {
			_, err := inventory.Parse(strings.NewReader(strings.Replace(document, "KEY", key.Name, 1)), "inventory", ".")
			assert.NotContains(t, fmt.Sprint(err), "unknown key")
			assert.NotEmpty(t, key.Description, key.Name)
			assert.True(t, regexp.MustCompile(`\b`+key.Name+"[`:.]").MatchString(manual), "the manual lacks the key %s", key.Name)
		}
	})
}
