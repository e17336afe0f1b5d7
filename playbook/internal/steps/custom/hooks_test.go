package custom

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

func TestWhichHooksAreDue(t *testing.T) {
	type marks = map[facts.MarkKey]string
	due := func(state marks, after ...inventory.Hook) string {
		h := &inventory.Host{Role: inventory.Master, Hooks: map[inventory.Moment][]inventory.Hook{
			inventory.BeforeInit: {{Run: "b"}}, inventory.AfterInit: after,
		}}
		n := &node.Node{Host: h, Facts: facts.Facts{Journal: facts.Journal{Marks: facts.ParseMarks(state)}}}
		var names []string
		for _, step := range slices.Concat(Before(h), After(h)) {
			if step.Check(n).Summary != "" {
				names = append(names, step.Name)
			}
		}
		return strings.Join(names, " ")
	}
	first, named := inventory.Hook{Run: "a"}, inventory.Hook{Name: "db", Run: "c"}

	assert.Equal(t, "before-init:1", due(nil))
	assert.Equal(t, "before-init:1 owe-hooks after-init:1 after-init:db settle-hooks", due(nil, first, named))
	assert.Empty(t, due(marks{facts.MarkCluster: "id"}, first), "added to a running master")
	assert.Empty(t, due(marks{facts.MarkCluster: "id", facts.MarkAfterHooks: "done"}, first), "likewise")

	halfway := marks{facts.MarkCluster: "id", facts.MarkAfterHooks: "owed", markKeys(inventory.AfterInit, []inventory.Hook{first})[0]: "done"}
	assert.Equal(t, "after-init:db settle-hooks", due(halfway, first, named))
	assert.Equal(t, "after-init:1 after-init:3 settle-hooks", due(halfway, inventory.Hook{Run: "new"}, first, first), "the list was edited")
	assert.Equal(t, "settle-hooks", due(halfway), "the hooks were removed")
}

func TestResetHooksLieOnEitherSideOfThePointOfNoReturn(t *testing.T) {
	h := &inventory.Host{Hooks: map[inventory.Moment][]inventory.Hook{inventory.BeforeReset: {{Run: "before"}}, inventory.AfterReset: {{Run: "after"}}}}
	due := func(found facts.Facts) string {
		n := &node.Node{Host: h, Facts: found}
		return BeforeReset(h)[0].Check(n).Summary + AfterReset(h)[0].Check(n).Summary
	}
	assert.Empty(t, due(facts.Facts{}))
	assert.Equal(t, "before", due(facts.Facts{Journal: facts.Journal{Exists: true}}))
	assert.Equal(t, "after", due(facts.Facts{Journal: facts.Journal{Exists: true}, Resetting: true}))
	assert.Equal(t, "after", due(facts.Facts{Resetting: true}))
}
