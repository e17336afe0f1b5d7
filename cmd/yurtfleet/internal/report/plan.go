package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// plans shows what apply would do. Hosts whose plans differ only in each one's name and address have theirs once.
func plans(summary plays.Summary) string {
	changing := slices.DeleteFunc(slices.Clone(summary.Hosts), func(h plays.HostSummary) bool { return !plays.HasWork(h.Plan) })
	var text strings.Builder
	for _, group := range groupBy(changing, func(h plays.HostSummary) string {
		return replaceWord(replaceWord(stepsOf(h.Plan), h.Name, "${name}"), h.NodeIP, "${nodeIP}")
	}) {
		if len(group.hosts) == 1 {
			fmt.Fprintf(&text, "%s:\n%s\n", group.names(false), stepsOf(group.hosts[0].Plan))
		} else {
			fmt.Fprintf(&text, "each of %s:\n%s\n", group.names(false), group.text)
		}
	}
	if plays.HasWork(summary.ClusterPlan) {
		fmt.Fprintf(&text, "the cluster:\n%s\n", stepsOf(summary.ClusterPlan))
	}
	return text.String()
}

func stepsOf(plan []plays.PlannedStep) string {
	var text strings.Builder
	var upload int64
	var restarts []string
	for _, step := range plan {
		fmt.Fprintf(&text, "  %s: %s\n", step.Name, step.Summary)
		for _, diff := range step.Diffs {
			if text.WriteString(indent(diff.Unified, "      ")); diff.Withheld != "" {
				fmt.Fprintf(&text, "      %s: not shown, as %s\n", diff.Name, diff.Withheld)
			}
		}
		upload += step.Upload
		for _, name := range step.Restarts {
			if !slices.Contains(restarts, name) {
				restarts = append(restarts, name)
			}
		}
	}
	if restarts == nil {
		restarts = []string{"nothing"}
	}
	fmt.Fprintf(&text, "  uploads %s; restarts %s\n", size(upload), strings.Join(restarts, ", "))
	return text.String()
}

func size(bytes int64) string {
	switch {
	case bytes == 0:
		return "nothing"
	case bytes < 1e5:
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
