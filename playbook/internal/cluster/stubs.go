package cluster

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// A StubDomain is one whose names the cluster's CoreDNS asks particular servers for.
type StubDomain struct{ Zone, Servers string }

var (
	corefileComment = regexp.MustCompile(`#.*`)
	stubZone        = regexp.MustCompile(`^(?:dns://)?([a-zA-Z0-9][a-zA-Z0-9.-]*?)\.?(?::53)?,?$`)
)

// stubDomains finds the server blocks of a Corefile that forward a zone to plain addresses.
// Only names and addresses are taken, so that nothing in it can keep a shop's DNS from starting.
func stubDomains(corefile, clusterDomain string) (stubs []StubDomain) {
	var zones []string
	depth, seen := 0, map[string]bool{strings.ToLower(clusterDomain): true}
	for line := range strings.Lines(corefileComment.ReplaceAllString(corefile, "")) {
		words := strings.Fields(strings.NewReplacer("{", " ", "}", " ").Replace(line))
		switch {
		case depth == 0 && len(words) > 0:
			zones = words
		case depth == 1 && len(words) > 2 && words[0] == "forward" && words[1] == "." && !slices.ContainsFunc(words[2:], isNoServer):
			for _, zone := range zones {
				if match := stubZone.FindStringSubmatch(strings.ToLower(zone)); match != nil && !seen[match[1]] {
					stubs, seen[match[1]] = append(stubs, StubDomain{match[1], strings.Join(words[2:], " ")}), true
				}
			}
		}
		depth += strings.Count(line, "{") - strings.Count(line, "}")
	}
	return stubs
}

func isNoServer(word string) bool {
	_, addressErr := netip.ParseAddr(word)
	_, portErr := netip.ParseAddrPort(word)
	return addressErr != nil && portErr != nil
}
