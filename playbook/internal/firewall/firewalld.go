package firewall

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

type firewalld struct {
	runtime, permanent zones
	defaultZone        string
	// services gives each one's ports, as 2379-2380/tcp.
	services map[string][]string
}

// zones is what --list-all-zones prints.
type zones []zone

type zone struct {
	name      string
	settings  map[string][]string
	richRules []string
}

// richAccept matches the rich rules that accept a port, or all, from a source or from anywhere.
var richAccept = regexp.MustCompile(`^rule (?:priority="\S+" )?(?:family="ipv4" )?(?:source address="(\S+)" )?(?:port port="(\S+)" protocol="(\w+)" )?accept$`)

func parseFirewalld(values map[string][]string) firewalld {
	f := firewalld{
		runtime: parseZones(values["firewalld-runtime"]), permanent: parseZones(values["firewalld-permanent"]),
		defaultZone: cmp.Or(strings.Join(values["firewalld-default"], ""), "public"), services: map[string][]string{},
	}
	for _, line := range values["firewalld-service"] {
		name, ports, _ := strings.Cut(line, " ")
		f.services[name] = append(f.services[name], ports)
	}
	return f
}

func parseZones(lines []string) (all zones) {
	for _, line := range lines {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case strings.HasPrefix(line, fields[0]):
			all = append(all, zone{name: fields[0], settings: map[string][]string{}})
		case len(all) == 0:
		case fields[0] == "rule":
			all[len(all)-1].richRules = append(all[len(all)-1].richRules, strings.Join(fields, " "))
		default:
			all[len(all)-1].settings[strings.TrimSuffix(fields[0], ":")] = fields[1:]
		}
	}
	return all
}

// binding names the zone with such an entry among its interfaces or sources, or is empty.
func (all zones) binding(setting string, matches func(string) bool) string {
	for _, z := range all {
		if slices.ContainsFunc(z.settings[setting], matches) {
			return z.name
		}
	}
	return ""
}

func (all zones) ofLink(link string) string {
	return all.binding("interfaces", func(name string) bool { return name == link })
}

func (f firewalld) admits(z zone, port Port, t Traffic) bool {
	open := slices.Clone(z.settings["ports"])
	for _, service := range z.settings["services"] {
		open = append(open, f.services[service]...)
	}
	for _, rule := range z.richRules {
		if parts := richAccept.FindStringSubmatch(rule); parts != nil && (parts[1] == "" || t.comesFrom(parts[1])) {
			open = append(open, cmp.Or(parts[2], "1-65535")+"/"+cmp.Or(parts[3], port.Protocol))
		}
	}
	return slices.Contains(z.settings["target"], "ACCEPT") || slices.ContainsFunc(open, func(entry string) bool {
		numbers, protocol, _ := strings.Cut(entry, "/")
		return protocol == port.Protocol && port.isAmong(numbers)
	})
}

func (f firewalld) Missing(t Traffic) (rules []Rule) {
	// A rule must hold now, and after a reload or a boot.
	need := func(rule Rule, zone string, kind script.ZoneSetting, value string, has func(zones) bool) {
		var commands []string
		option := fmt.Sprintf("--zone=%s --add-%s=%s", zone, kind, value)
		if !has(f.runtime) {
			commands, rule.Lines = append(commands, "firewall-cmd "+option), append(rule.Lines, script.AddFirewalld(script.Runtime, zone, kind, value))
		}
		if !has(f.permanent) {
			commands, rule.Lines = append(commands, "firewall-cmd --permanent "+option), append(rule.Lines, script.AddFirewalld(script.Permanent, zone, kind, value))
		}
		if rule.Firewall, rule.Command = "firewalld", strings.Join(commands, "; "); commands != nil {
			rules = append(rules, rule)
		}
	}
	// NetworkManager puts a link in its zone at runtime only.
	linkZone := cmp.Or(f.runtime.ofLink(t.Link), f.defaultZone)
	for _, port := range t.Ports {
		need(Rule{Admits: port.Describe(), Optional: t.isOptional(port)}, linkZone, script.ZonePort, port.String(), func(all zones) bool {
			return slices.ContainsFunc(all, func(z zone) bool {
				return (z.name == linkZone || slices.ContainsFunc(z.settings["sources"], t.comesFrom)) && f.admits(z, port, t)
			})
		})
	}
	if linkZone == "trusted" && f.defaultZone == "trusted" {
		return rules
	}
	need(Rule{Admits: "pods' traffic"}, "trusted", script.ZoneSource, t.Pods.String(), func(all zones) bool { return all.binding("sources", t.podsAreIn) != "" })
	if t.Bridged { // other hosts then reach pods from their own addresses, and a zone forwards between its links
		need(Rule{Admits: "forwarding to pods", Optional: true}, linkZone, script.ZoneInterface, "cni0", func(all zones) bool { return all.ofLink("cni0") != "" })
	}
	return rules
}
