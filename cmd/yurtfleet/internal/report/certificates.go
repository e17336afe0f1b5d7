package report

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// certificateTable lists the hosts' certificates. It is empty if no host has any.
func certificateTable(hosts []plays.HostSummary) string {
	var rows strings.Builder
	for _, h := range hosts {
		for _, c := range h.Certificates {
			fmt.Fprintf(&rows, "%s\t%s\t%s\t%s\n", h.Name, c.Name, c.Expires.Format(time.DateOnly), daysLeft(c.DaysLeft))
		}
	}
	if rows.Len() == 0 {
		return ""
	}
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(aligned, "NAME\tCERTIFICATE\tEXPIRES\tLEFT\n"+rows.String())
	_ = aligned.Flush() // into a strings.Builder
	return text.String() + "\n"
}

func daysLeft(days int) string {
	if days < 0 {
		return "expired"
	}
	return fmt.Sprintf("%d days", days)
}
