package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// A hostGroup is a set of hosts that share the same output text.
type hostGroup struct {
	text  string
	hosts []plays.HostSummary
}

// groupBy groups hosts by their text, keeping their order.
func groupBy(hosts []plays.HostSummary, text func(plays.HostSummary) string) (groups []hostGroup) {
	indexes := map[string]int{}
	for _, h := range hosts {
		key := text(h)
		if _, known := indexes[key]; !known {
			indexes[key] = len(groups)
			groups = append(groups, hostGroup{text: key})
		}
		groups[indexes[key]].hosts = append(groups[indexes[key]].hosts, h)
	}
	return groups
}

func largestFirst(groups []hostGroup) []hostGroup {
	slices.SortStableFunc(groups, func(a, b hostGroup) int { return len(b.hosts) - len(a.hosts) })
	return groups
}

// names lists the group's hosts. With brief it cuts a long list short, which suits the largest group: its hosts are all
// those not named elsewhere.
func (g hostGroup) names(brief bool) string {
	var names []string
	for _, h := range g.hosts {
		names = append(names, h.Name)
	}
	if len(names) == 1 {
		return names[0]
	}
	most := len(names)
	if brief {
		most = 12
	}
	return fmt.Sprintf("%d hosts (%s)", len(names), listSome(names, most))
}

// listSome lists the first names, and counts the others.
func listSome(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// hostWord matches a whole word of the kind that host names and addresses are, so that a part of one is never replaced.
var hostWord = regexp.MustCompile(`[a-zA-Z0-9]([\w.-]*[a-zA-Z0-9])?`)

func replaceWord(text, word, with string) string {
	replace := func(found string) string {
		if found == word {
			return with
		}
		return found
	}
	var replaced strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, word) { // the pattern is slow, and sees each host's whole plan
			line = hostWord.ReplaceAllStringFunc(line, replace)
		}
		replaced.WriteString(line)
	}
	return replaced.String()
}
