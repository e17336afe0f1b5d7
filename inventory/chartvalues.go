package inventory

import (
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// chartValues are the values of a Helm chart: an add-on's, or yurt-manager's.
type chartValues struct {
	inline, fromFiles Overlay
	forManager        bool
}

func (c *chartValues) keys() keys {
	return keys{
		{"values", reader{schema.AnyMapping, c.readInline}, "The chart's values. They beat valuesFiles."},
		{"valuesFiles", reader{schema.TextList, c.readFiles}, "Files of values. A later one wins."},
	}
}

func (c *chartValues) merged() Overlay { return c.inline.mergeOver(c.fromFiles) }

func (c *chartValues) readInline(v value) {
	for _, e := range v.entries() {
		if c.inline == nil {
			c.inline = Overlay{}
		}
		c.inline[e.name] = e.value.toAny()
	}
	if c.forManager {
		checkManagerValues(v, c.inline, "")
	}
}

func (c *chartValues) readFiles(v value) {
	for _, item := range v.items() {
		if path := item.localPath(); path != "" {
			if values, err := readValuesFile(path); item.ok(err) {
				c.fromFiles = values.mergeOver(c.fromFiles)
			}
		}
	}
	if c.forManager {
		checkManagerValues(v, c.fromFiles, "")
	}
}

func readValuesFile(path string) (values Overlay, err error) {
	text, err := readTextFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	if err = refuseStraySpacing(text); err == nil {
		err = yaml.Unmarshal(text, &values)
	}
	return values, withPrefix(path, err)
}

// managerValuesInto reads the values for yurt-manager's chart, which are written like an add-on's.
func managerValuesInto(dst *Overlay) reader {
	values := chartValues{forManager: true}
	return reader{values.keys().shape, func(v value) {
		v.readKeys(values.keys())
		*dst = values.merged()
	}}
}

// checkManagerValues refuses the values that yurtfleet sets itself. The prefix is the dotted path of the mapping.
func checkManagerValues(at value, values map[string]any, prefix string) {
	const image = "set cluster.openyurt or cluster.images.openyurtRepository"
	refused := reserved{
		"image.registry": image, "image.repository": image, "image.tag": image, "nodeServant.image": image,
		"replicaCount":               "it follows the number of masters; for more, use kubectl scale",
		"affinity":                   "yurtfleet places it, on the hosts that have its image",
		"nameOverride":               managedHint,
		"disableIndependentWebhooks": "to switch off more, put --disable-independent-webhooks=NAME under extraArgs",
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if inner, isMapping := values[key].(map[string]any); at.ok(refused.check(prefix+key)) && isMapping {
			checkManagerValues(at, inner, prefix+key+".")
		}
	}
}
