package resource

import (
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Mark is a value in the journal.
type Mark struct {
	Key   facts.MarkKey
	Value string
}

func (m Mark) plan(host *facts.Facts, p *Plan) {
	if !m.IsSet(host) && m.Value != "" {
		p.Marks = append(p.Marks, m)
		p.add(string(m.Key)+" "+m.Value, m.Line())
	}
}

// IsSet reports whether the host's journal has the mark, with that value.
func (m Mark) IsSet(host *facts.Facts) bool { return host.Journal.Marks.Get(m.Key) == m.Value }

// Line sets the mark, for a script that must do so along with its change.
func (m Mark) Line() script.Line { return script.Mark(string(m.Key), m.Value) }

// SettingsMark records the settings that a component's manifest is made from.
func SettingsMark(component string, settings inventory.Overlay) Mark {
	return Mark{facts.MarkKey(component), overlay.JSON(settings)}
}

// RoutedMark records whether the system pods have been restarted behind the hub.
func RoutedMark(routed bool) Mark {
	return Mark{facts.MarkRouted, map[bool]string{true: "yes", false: "no"}[routed]}
}

// Owed records that the hooks of MarkAfterHooks or MarkUpgradeHooks are due.
func Owed(hooks facts.MarkKey) Mark { return Mark{hooks, "owed"} }

// Done notes that hooks have run.
func Done(hooks facts.MarkKey) Mark { return Mark{hooks, "done"} }
