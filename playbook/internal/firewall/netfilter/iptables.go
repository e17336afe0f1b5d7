package netfilter

import (
	"regexp"
	"strings"
)

// IPTables is the name of the table that ParseIPTables returns.
const IPTables = "iptables"

var comment = regexp.MustCompile(`-?-?comment "(\\.|[^"\\])*"|--comment \S+`)

// ParseIPTables reads the lines of iptables -S.
func ParseIPTables(lines []string) Table {
	table := Table{Name: IPTables}
	for _, line := range lines {
		words := strings.Fields(comment.ReplaceAllString(line, ""))
		if len(words) < 2 {
			continue
		}
		switch c := table.chain(words[1]); {
		case words[0] == "-P":
			table.chains = append(table.chains, &chain{name: words[1], hook: Hook(strings.ToLower(words[1])), drops: words[len(words)-1] == "DROP"})
		case words[0] == "-N":
			table.chains = append(table.chains, &chain{name: words[1]})
		case words[0] == "-A" && c != nil:
			c.rules = append(c.rules, parseIPTablesRule(words[2:]))
		}
	}
	return table
}

func parseIPTablesRule(words []string) (r rule) {
	for len(words) > 1 {
		isNegated := words[0] == "!"
		if isNegated {
			words = words[1:]
		}
		if len(words) < 2 {
			break
		}
		option, value := words[0], words[1]
		values, holds, width := strings.Split(value, ","), condition(unknown), 2
		switch option {
		case "-j", "-g":
			r.verdict, r.target = iptablesVerdict(value), value
			return r
		case "-m": // its options follow
			words = words[2:]
			continue
		case "-i":
			holds = inLink(values)
		case "-o":
			holds = outLink(values)
		case "-p":
			holds = protocol(values)
		case "-d":
			holds = destination(values)
		case "--dport", "--dports":
			holds = port(values)
		case "--state", "--ctstate":
			holds = state(values)
		default:
			width = 1
		}
		if isNegated {
			holds = not(holds)
		}
		r.conditions, words = append(r.conditions, holds), words[width:]
	}
	return r
}

func iptablesVerdict(target string) verdict {
	switch target {
	case "ACCEPT", "NFQUEUE":
		return accept
	case "DROP", "REJECT":
		return refuse
	case "RETURN":
		return back
	}
	return jump // one such as LOG is no chain, and decides nothing
}
