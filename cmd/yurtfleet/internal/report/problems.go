package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// formatErrors lists each error once, with the hosts that had it, and then the play's own.
func (t *Text) formatErrors(hosts []plays.HostSummary, err error) string {
	failed := slices.DeleteFunc(slices.Clone(hosts), func(h plays.HostSummary) bool {
		return h.Err == nil || h.Result == playbook.Skipped || strings.Contains(message(err), h.Err.Error())
	})
	exact := func(h plays.HostSummary) string { return h.Step + ": " + h.Err.Error() }
	counts := map[string]int{}
	for _, h := range failed {
		counts[exact(h)]++
	}
	var text strings.Builder
	for i, group := range largestFirst(groupBy(failed, func(h plays.HostSummary) string {
		if counts[exact(h)] > 1 || t.verbose {
			return exact(h)
		}
		return replaceWord(replaceWord(exact(h), h.Host.Address, "${address}"), h.Name, "${name}")
	})) {
		if len(group.hosts) == 1 {
			group.text = exact(group.hosts[0])
		}
		text.WriteString(formatError(fmt.Sprintf("%s: %s", group.names(i == 0 && !t.verbose), group.text)))
	}
	if err != nil {
		text.WriteString(formatError(err.Error()))
	}
	return text.String()
}

func formatError(text string) string {
	first, rest, _ := strings.Cut(text, "\n")
	return "error: " + first + "\n" + indent(rest, "  ")
}
