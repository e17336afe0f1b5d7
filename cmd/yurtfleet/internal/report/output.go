package report

import (
	"fmt"
	"slices"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

const truncated = ": the output was too long, and only its end was kept\n"

// Output implements Reporter.
func (t *Text) Output(h plays.HostSummary) {
	if h.Command == nil {
		return
	}
	if h.Command.Truncated {
		t.write(t.errOut, h.Name+truncated)
	}
	t.write(t.out, indent(string(h.Command.Stdout), h.Name+" | "))
	t.write(t.errOut, indent(string(h.Command.Stderr), h.Name+" | "))
}

// Fold implements Reporter. The rarest outputs come last, where a terminal still shows them.
func (t *Text) Fold(hosts []plays.HostSummary) {
	ran := slices.DeleteFunc(slices.Clone(hosts), func(h plays.HostSummary) bool { return h.Command == nil })
	for i, group := range largestFirst(groupBy(ran, func(h plays.HostSummary) string {
		return fmt.Sprint(h.Command.ExitCode, h.Command.Truncated, len(h.Command.Stdout), " "+string(h.Command.Stdout),
			string(h.Command.Stderr))
	})) {
		names, result := group.names(i == 0 && !t.verbose), group.hosts[0].Command
		if result.Truncated {
			t.write(t.errOut, names+truncated)
		}
		t.write(t.out, names+":\n"+indent(string(result.Stdout), "  "))
		if len(result.Stderr) > 0 {
			t.write(t.errOut, names+", on stderr:\n"+indent(string(result.Stderr), "  "))
		}
	}
}
