package transport

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// settings are the directives that apply to one host. As in OpenSSH, the first value of a keyword wins, except that
// IdentityFile and CertificateFile accumulate.
type settings struct {
	dialer *Dialer
	alias  string // the host as the user named it
	values map[string]*directive
	lists  map[string][]*directive

	subject    string // what Host lines are compared with
	final      bool   // this is the second pass
	wantsFinal bool   // a "Match final" asked for one
}

// scope is the Host or Match block in which a line stands.
type scope struct {
	skipped   bool
	undecided *directive // a Match that may or may not apply
}

// evaluate picks the directives for a host. Given values beat the file's, as
// options on ssh's command line do.
func (d *Dialer) evaluate(lines []directive, alias string, given map[string]string) (*settings, error) {
	s := &settings{dialer: d, alias: alias, subject: alias, values: map[string]*directive{}, lists: map[string][]*directive{}}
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
	for _, i := range s.dialer.linesFor(lines, s.subject) {
		switch line := &lines[i]; {
		case line.keyword == "host":
			in = scope{skipped: !matchList(line.args, s.subject), undecided: outer.undecided}
		case line.keyword == "match":
			var err error
			if in, err = s.match(line); err != nil {
				return err
			}
			in.undecided = cmp.Or(in.undecided, outer.undecided)
		case in.skipped:
		case line.keyword == "include":
			for _, file := range line.included {
				if err := s.walk(file, in); err != nil {
					return err
				}
			}
		default:
			if err := s.apply(line, in.undecided); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *settings) apply(line, undecided *directive) error {
	keyword := line.keyword
	switch keyword {
	case "proxycommand": // whichever of ProxyCommand and ProxyJump comes first wins
		keyword = "proxyjump"
	case "challengeresponseauthentication":
		keyword = "kbdinteractiveauthentication"
	}
	if s.values[keyword] != nil {
		return nil
	}
	switch level := supportFor(line); {
	case level == irrelevant:
	case undecided != nil:
		err := fmt.Errorf("%s: \"Match %s\" is not supported, and decides whether %s applies to %s",
			undecided.origin, strings.Join(undecided.args, " "), line.spelling, s.alias)
		return hint.Add(err, unsupportedHint)
	case level == unsupported:
		return s.unsupported(line)
	case keyword != "identityfile" && keyword != "certificatefile":
		s.values[keyword] = line
	case !slices.Contains(s.lists[keyword], line):
		s.lists[keyword] = append(s.lists[keyword], line)
	}
	return nil
}

const unsupportedHint = "use an ssh_config without it for this host"

func (s *settings) unsupported(line *directive) error {
	return hint.Add(fmt.Errorf("%s: %s applies to %s and is not supported", line.origin, line.spelling, s.alias), unsupportedHint)
}

type support int

const (
	irrelevant  support = iota // does not affect routing, trust or login
	honoured                   // read by resolve
	unsupported                // would affect them, so it is an error
)

func supportFor(line *directive) support {
	switch line.keyword {
	case "hostname", "user", "port", "proxyjump", "proxycommand", "proxyusefdpass", "addressfamily", "connecttimeout", "tag",
		"identityfile", "certificatefile", "identitiesonly", "identityagent", "batchmode", "preferredauthentications",
		"pubkeyauthentication", "passwordauthentication", "kbdinteractiveauthentication", "challengeresponseauthentication",
		"hostkeyalias", "userknownhostsfile", "globalknownhostsfile", "stricthostkeychecking", "hashknownhosts",
		"ciphers", "macs", "kexalgorithms", "hostkeyalgorithms", "casignaturealgorithms":
		return honoured
	case "pkcs11provider", "canonicalizehostname", "bindaddress", "bindinterface",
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

func (s *settings) user() string { return cmp.Or(s.get("user"), s.dialer.local.user) }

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

// matchGlob matches with * and ? only: brackets are literal in OpenSSH's patterns.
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
