package transport

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
)

// workstation is what ssh_config may refer to on this machine.
type workstation struct {
	home, user, uid, hostname string
	systemDir                 string // holds ssh_config and ssh_known_hosts
}

// thisWorkstation describes this machine. It ignores errors, as a container's user often has no passwd entry.
func thisWorkstation() workstation {
	w := workstation{user: os.Getenv("USER"), uid: strconv.Itoa(os.Getuid()), systemDir: "/etc/ssh"}
	w.home, _ = os.UserHomeDir()
	w.hostname, _ = os.Hostname()
	if u, err := user.Current(); err == nil {
		w.user = u.Username[strings.LastIndex(u.Username, `\`)+1:] // without a Windows domain
		w.home = cmp.Or(w.home, u.HomeDir)
	}
	if runtime.GOOS == "windows" {
		w.systemDir = filepath.Join(os.Getenv("ProgramData"), "ssh")
	}
	return w
}

func (w workstation) expandHome(path string) string {
	rest, ok := strings.CutPrefix(path, "~")
	if !ok {
		return path
	}
	name, rest, _ := strings.Cut(filepath.ToSlash(rest), "/")
	if name == "" {
		return filepath.Join(w.home, rest)
	}
	if u, err := user.Lookup(name); err == nil {
		return filepath.Join(u.HomeDir, rest)
	}
	return path
}

// expandPaths replaces ~, %-tokens and ${VARIABLES} in a directive's values,
// and leaves out "none".
func (w workstation) expandPaths(line *directive, s *settings, r Route) ([]string, error) {
	var paths []string
	for _, arg := range line.args {
		if strings.EqualFold(arg, "none") {
			continue
		}
		path, err := expand(arg, true, func(letter byte) (string, bool) { return w.token(letter, s, r) })
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", line.origin, line.spelling, err)
		}
		paths = append(paths, w.expandHome(path))
	}
	return paths, nil
}

// expandCommand replaces the %-tokens in a command. Their values cannot be quoted,
// as the command may have quotes of its own, so those that a shell would act on are refused.
func (w workstation) expandCommand(template string, s *settings, r Route) (string, error) {
	var unsafe error
	command, err := expand(template, false, func(letter byte) (string, bool) {
		value, known := w.token(letter, s, r)
		active := strings.ContainsAny(value, "'`\"$;&<>|(){}*? \t\r\n") || strings.HasPrefix(value, "-") ||
			strings.HasSuffix(value, `\`)
		if active && strings.ContainsRune("hknr", rune(letter)) {
			unsafe = fmt.Errorf("%%%c would be %q, which is not safe in a command", letter, value)
		}
		return value, known
	})
	return command, cmp.Or(err, unsafe)
}

func (w workstation) token(letter byte, s *settings, r Route) (string, bool) {
	switch letter {
	case '%':
		return "%", true
	case 'C':
		return fmt.Sprintf("%x", sha1.Sum([]byte(w.hostname+r.Host+strconv.Itoa(r.Port)+r.User))), true
	case 'd':
		return w.home, true
	case 'h':
		return r.Host, true
	case 'i':
		return w.uid, true
	case 'k':
		return cmp.Or(s.get("hostkeyalias"), s.alias), true
	case 'L':
		short, _, _ := strings.Cut(w.hostname, ".")
		return short, true
	case 'l':
		return w.hostname, true
	case 'n':
		return s.alias, true
	case 'p':
		return strconv.Itoa(r.Port), true
	case 'r':
		return r.User, true
	case 'u':
		return w.user, true
	}
	return "", false
}

func expand(text string, variables bool, token func(byte) (string, bool)) (string, error) {
	var out strings.Builder
	for text != "" {
		switch {
		case text[0] == '%' && len(text) > 1:
			value, ok := token(text[1])
			if !ok {
				return "", fmt.Errorf("the token %s is not supported", text[:2])
			}
			out.WriteString(value)
			text = text[2:]
		case variables && strings.HasPrefix(text, "${"):
			name, rest, closed := strings.Cut(text[2:], "}")
			value, set := os.LookupEnv(name)
			if !closed || !set {
				return "", fmt.Errorf("the environment variable %s is not set", name)
			}
			out.WriteString(value)
			text = rest
		default:
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String(), nil
}
