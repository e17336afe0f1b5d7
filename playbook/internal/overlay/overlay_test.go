package overlay

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestMerge(t *testing.T) {
	ours := inventory.Overlay{"kept": 1, "list": []any{1}, "table": map[string]any{"a": 1, "b": 1}}
	merged := Merge(ours, inventory.Overlay{"new": 2, "list": []any{2}, "table": map[string]any{"b": 2}})
	assert.Equal(t, inventory.Overlay{"kept": 1, "new": 2, "list": []any{2}, "table": inventory.Overlay{"a": 1, "b": 2}}, merged)
	assert.Equal(t, map[string]any{"a": 1, "b": 1}, ours["table"])
}

func TestDifferences(t *testing.T) {
	type table = map[string]any
	recorded := inventory.Overlay{"same": table{"n": float64(1)}, "gone": table{"a": table{"b": false}}, "list": []any{"a"}}
	asked := inventory.Overlay{"same": table{"n": int64(1)}, "empty": table{}, "list": []any{"b"}, "new": ""}
	assert.Equal(t, []string{"gone.a.b", "list", "new"}, Differences(recorded, asked))
}
