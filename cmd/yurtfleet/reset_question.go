package main

import (
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// resetQuestion is the confirmation for a reset. The worst consequences come last, as a long list of hosts scrolls
// away.
func resetQuestion(hosts []string, preview plays.ResetPreview) string {
	cluster := "the cluster"
	if preview.Cluster != "" {
		cluster += " " + preview.Cluster
	}
	var text strings.Builder
	fmt.Fprintf(&text, "This removes Kubernetes, and the pods' local data, from these hosts of %s:\n  %s\n",
		cluster, strings.Join(hosts, "\n  "))
	for _, note := range preview.Notes {
		fmt.Fprintf(&text, "%s: %s.\n", note.Host, note.Text)
	}
	if preview.LosesEtcd {
		fmt.Fprintf(&text, "No master stays, so etcd and the CA are deleted: %s is gone, with all that it stores.\n", cluster)
	}
	if len(preview.Stranded) > 0 {
		fmt.Fprintf(&text, "These Nodes are stranded without a master: %s.\n", strings.Join(preview.Stranded, ", "))
	}
	if preview.StrandedUnknown {
		text.WriteString("The API does not answer, so any Node that the inventory lacks is stranded unseen.\n")
	}
	return text.String() + "Reset these hosts?"
}
