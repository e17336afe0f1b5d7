package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// An alike is hosts of which the same is to be said.
type alike struct {
	text  string
	hosts []plays.HostSummary
}

// groupBy keeps the hosts' order.
func groupBy(hosts []plays.HostSummary, text func(plays.HostSummary) string) (groups []alike) {
	places := map[string]int{}
	for _, h := range hosts {
		said := text(h)
		if _, known := places[said]; !known {
			places[said], groups = len(groups), append(groups, alike{text: said})
		}
		groups[places[said]].hosts = append(groups[places[said]].hosts, h)
	}
	return groups
}

func largestFirst(groups []alike) []alike {
	slices.SortStableFunc(groups, func(a, b alike) int { return len(b.hosts) - len(a.hosts) })
	return groups
}

// names may be brief for one group of several, whose hosts are then all the others.
func (a alike) names(brief bool) string {
	const most = 12
	var names []string
	for _, h := range a.hosts {
		names = append(names, h.Name)
	}
	switch {
	case len(names) == 1:
		return names[0]
	case brief && len(names) > most:
		return fmt.Sprintf("%d hosts (%s and %d more)", len(names), strings.Join(names[:most], ", "), len(names)-most)
	}
	return fmt.Sprintf("%d hosts (%s)", len(names), strings.Join(names, ", "))
}

// hostWord is a host's name or address, or anything else that one could be a part of.
var hostWord = regexp.MustCompile(`[a-zA-Z0-9]([\w.-]*[a-zA-Z0-9])?`)

func replaceWord(text, word, with string) string {
	return hostWord.ReplaceAllStringFunc(text, func(found string) string {
		if found == word {
			return with
		}
		return found
	})
}
