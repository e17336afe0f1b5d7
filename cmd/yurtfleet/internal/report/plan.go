package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// formatPlans shows what apply would do. Plans that differ only in the host's name and address are shown once.
func formatPlans(summary plays.Summary) string {
	changing := slices.DeleteFunc(slices.Clone(summary.Hosts), func(h plays.HostSummary) bool { return !plays.HasWork(h.Plan) })
	var text strings.Builder
	for _, group := range groupBy(changing, func(h plays.HostSummary) string {
		return replaceWord(replaceWord(formatSteps(h.Plan), h.Name, "${name}"), h.NodeIP, "${nodeIP}")
	}) {
		if len(group.hosts) == 1 {
			fmt.Fprintf(&text, "%s:\n%s\n", group.names(false), formatSteps(group.hosts[0].Plan))
		} else {
			fmt.Fprintf(&text, "each of %s:\n%s\n", group.names(false), group.text)
		}
	}
	if plays.HasWork(summary.ClusterPlan) {
		fmt.Fprintf(&text, "the cluster:\n%s\n", formatSteps(summary.ClusterPlan))
	}
	if len(changing) > 0 {
		text.WriteString(formatUplinks(summary.Uplinks))
	}
	return text.String()
}

func formatSteps(plan []plays.PlannedStep) string {
	var text strings.Builder
	var upload int64
	var restarts []string
	for _, step := range plan {
		fmt.Fprintf(&text, "  %s: %s\n", step.Name, step.Summary)
		for _, diff := range step.Diffs {
			text.WriteString(indent(diff.Unified, "      "))
			if diff.Withheld != "" {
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
	fmt.Fprintf(&text, "  receives %s; restarts %s\n", formatSize(upload), strings.Join(restarts, ", "))
	return text.String()
}

func formatSize(bytes int64) string {
	switch {
	case bytes == 0:
		return "nothing"
	case bytes < 1e5:
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
