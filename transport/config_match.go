package transport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// settings are the directives that apply to one host. As in OpenSSH, the first
// value of a keyword wins, but for IdentityFile, whose values add up.
type settings struct {
	alias         string // the host as the user named it
	values        map[string]*directive
	identityFiles []*directive

	subject    string // what Host lines are compared with
	final      bool   // this is the second pass
	wantsFinal bool   // a "Match final" asked for one
}

// scope is the Host or Match block in which a line stands.
type scope struct {
	skipped bool
	doubt   *directive // a Match that may or may not apply
}

// evaluate picks the directives for a host. Given values beat the file's, as
// options on ssh's command line do.
func evaluate(lines []directive, alias string, given map[string]string) (*settings, error) {
	s := &settings{alias: alias, subject: alias, values: map[string]*directive{}}
	for keyword, value := range given {
		if value != "" {
			s.values[keyword] = &directive{keyword: keyword, spelling: keyword, args: []string{value}, origin: alias}
		}
	}
	if err := s.walk(lines, scope{}); err != nil || !s.wantsFinal {
		return s, err
	}
	s.subject, s.final = s.hostName(), true
	s.values["hostname"] = &directive{args: []string{strings.ReplaceAll(s.subject, "%", "%%")}}
	return s, s.walk(lines, scope{})
}

func (s *settings) walk(lines []directive, outer scope) error {
	in := outer
	for i := range lines {
		switch line := &lines[i]; {
		case line.keyword == "host":
			in = scope{skipped: !matchList(line.args, s.subject), doubt: outer.doubt}
		case line.keyword == "match":
			in = s.match(line)
			in.doubt = cmp.Or(in.doubt, outer.doubt)
		case in.skipped:
		case line.keyword == "include":
			for _, file := range line.included {
				if err := s.walk(file, in); err != nil {
					return err
				}
			}
		default:
			if err := s.apply(line, in.doubt); err != nil {
				return err
			}
		}
	}
	return nil
}

// match decides a Match line as far as it can. One false criterion settles it,
// whatever the unknown ones would say.
func (s *settings) match(line *directive) scope {
	var in scope
	for args := line.args; len(args) > 0; args = args[1:] {
		criterion, negated := strings.CutPrefix(strings.ToLower(args[0]), "!")
		var holds bool
		switch {
		case criterion == "all":
			holds = true
		case criterion == "final" || criterion == "canonical":
			holds = s.final
			s.wantsFinal = s.wantsFinal || criterion == "final"
		case len(args) > 1 && (criterion == "host" || criterion == "originalhost"):
			name := s.alias
			if criterion == "host" {
				name = s.hostName()
			}
			args = args[1:]
			holds = matchList(strings.Split(strings.ToLower(args[0]), ","), strings.ToLower(name))
		default:
			in.doubt = line
			if len(args) > 1 && !strings.Contains(criterion, "=") {
				args = args[1:]
			}
			continue
		}
		in.skipped = in.skipped || holds == negated
	}
	return in
}

func (s *settings) apply(line, doubt *directive) error {
	keyword := line.keyword
	switch keyword {
	case "proxycommand": // competes with ProxyJump for the first place
		keyword = "proxyjump"
	case "challengeresponseauthentication":
		keyword = "kbdinteractiveauthentication"
	}
	if s.values[keyword] != nil {
		return nil
	}
	const hint = "\nhint: use an ssh_config without it for this host"
	switch level := supportFor(line); {
	case level == irrelevant:
	case doubt != nil:
		return fmt.Errorf("%s: \"Match %s\" is not supported, and decides whether %s applies to %s"+hint,
			doubt.origin, strings.Join(doubt.args, " "), line.spelling, s.alias)
	case level == unsupported:
		return fmt.Errorf("%s: %s applies to %s and is not supported"+hint, line.origin, line.spelling, s.alias)
	case keyword != "identityfile":
		s.values[keyword] = line
	case !slices.Contains(s.identityFiles, line):
		s.identityFiles = append(s.identityFiles, line)
	}
	return nil
}

type support int

const (
	irrelevant  support = iota // has no say in whom we reach, trust or log in as
	honoured                   // read by resolve
	unsupported                // would have a say, so it is an error
)

func supportFor(line *directive) support {
	switch line.keyword {
	case "hostname", "user", "port", "proxyjump", "addressfamily", "connecttimeout",
		"identityfile", "identitiesonly", "identityagent", "batchmode", "preferredauthentications",
		"pubkeyauthentication", "passwordauthentication", "kbdinteractiveauthentication", "challengeresponseauthentication",
		"hostkeyalias", "userknownhostsfile", "globalknownhostsfile", "stricthostkeychecking", "hashknownhosts",
		"ciphers", "macs", "kexalgorithms", "hostkeyalgorithms":
		return honoured
	case "proxycommand", "certificatefile", "pkcs11provider", "canonicalizehostname", "bindaddress", "bindinterface",
		"knownhostscommand", "revokedhostkeys", "verifyhostkeydns", "hostbasedauthentication", "refuseconnection":
		if isOff(line.args[0]) {
			return honoured
		}
		return unsupported
	}
	return irrelevant
}

func isOff(value string) bool {
	return slices.Contains([]string{"no", "false", "none", "off"}, strings.ToLower(value))
}

func (s *settings) get(keyword string) string {
	if line := s.values[keyword]; line != nil {
		return line.args[0]
	}
	return ""
}

func (s *settings) flag(keyword string, fallback bool) bool {
	if value := s.get(keyword); value != "" {
		return !isOff(value)
	}
	return fallback
}

func (s *settings) hostName() string {
	name := strings.NewReplacer("%%", "%", "%h", s.alias).Replace(cmp.Or(s.get("hostname"), "%h"))
	if strings.Contains(name, ":") { // the zone of an IPv6 address keeps its case
		return name
	}
	return strings.ToLower(name)
}

// matchList reports whether a pattern matches name, and no negated one does.
func matchList(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchGlob(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// matchGlob knows only * and ?: brackets are literal in OpenSSH's patterns.
func matchGlob(pattern, name string) bool {
	for ; pattern != "" && pattern[0] != '*'; pattern, name = pattern[1:], name[1:] {
		if name == "" || (pattern[0] != '?' && pattern[0] != name[0]) {
			return false
		}
	}
	if pattern == "" {
		return name == ""
	}
	for i := range len(name) + 1 {
		if matchGlob(pattern[1:], name[i:]) {
			return true
		}
	}
	return false
}
