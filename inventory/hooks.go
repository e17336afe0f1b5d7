package inventory

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// A Moment is when hooks run. It is also their key under hooks.
type Moment string

// The moments. Init is for masters, and join for the other hosts.
const (
	BeforeInit    Moment = "beforeInit"
	AfterInit     Moment = "afterInit"
	BeforeJoin    Moment = "beforeJoin"
	AfterJoin     Moment = "afterJoin"
	BeforeReset   Moment = "beforeReset"
	AfterReset    Moment = "afterReset"
	BeforeUpgrade Moment = "beforeUpgrade"
	AfterUpgrade  Moment = "afterUpgrade"
)

func (m Moment) appliesTo(role Role) bool {
	switch m {
	case BeforeInit, AfterInit:
		return role == Master
	case BeforeJoin, AfterJoin:
		return role != Master
	}
	return true
}

// A Hook is a user's shell script that runs on a host.
type Hook struct {
	Name             string // may be empty
	Run, Check, Undo string
	Timeout          time.Duration // of each script
	Retries          int
}

// customSteps are the files and hooks of the fleet, a pool or a host.
type customSteps struct {
	files []File
	hooks map[Moment][]hookEntry
}

type hookEntry struct {
	Hook
	at value
}

func (s *customSteps) keys() keys {
	return keys{
		{"files", reader{filesShape, s.readFiles}, "Files to keep on the hosts."},
		{"hooks", nested(keys{
			s.hooksKey(BeforeInit, "Before a master is set up."),
			s.hooksKey(AfterInit, "After a master is set up."),
			s.hooksKey(BeforeJoin, "Before a worker joins."),
			s.hooksKey(AfterJoin, "After a worker joins."),
			s.hooksKey(BeforeUpgrade, "Before a host is upgraded."),
			s.hooksKey(AfterUpgrade, "After a host is upgraded."),
			s.hooksKey(BeforeReset, "Before a host is reset."),
			s.hooksKey(AfterReset, "After a host is reset."),
		}).named("hooks"), "Shell commands to run on the hosts, as root."},
	}
}

// hooksKey is the key that lists the hooks of one moment.
func (s *customSteps) hooksKey(m Moment, description string) key {
	shape := func() schema.Shape {
		return schema.ListOf(new(Hook).keys(m).requiring("run").Or(schema.Text()).Named("hook"))
	}
	read := func(v value) {
		if s.hooks == nil {
			s.hooks = map[Moment][]hookEntry{}
		}
		for _, item := range v.items() {
			if hook, ok := readHook(m, item); ok && item.withinLimit(len(s.hooks[m])) {
				s.hooks[m] = append(s.hooks[m], hookEntry{hook, item})
			}
		}
	}
	return key{string(m), reader{shape, read}, description}
}

func (h *Hook) keys(m Moment) keys {
	readUndo := func(v value) {
		into(&h.Undo, parseScript).read(v)
		if h.Undo != "" && (m == BeforeReset || m == AfterReset) {
			v.fail(hinted("a reset hook cannot have undo", "a reset only goes forward: if it fails, run it again"))
		}
	}
	return keys{
		{"name", into(&h.Name, parseHookName), "Shown as the step's name."},
		{"run", into(&h.Run, parseScript), "The command."},
		{"check", into(&h.Check, parseScript), "A command that succeeds if there is nothing to do."},
		{"undo", reader{schema.Text, readUndo}, "A command for rollback and reset."},
		{"timeout", into(&h.Timeout, parseTimeout), "For each command. Default: 10m."},
		{"retries", into(&h.Retries, parseRetries), "How often to try again."},
	}
}

func readHook(m Moment, v value) (hook Hook, ok bool) {
	hook.Timeout = 10 * time.Minute
	if !v.is(yaml.MappingNode) {
		into(&hook.Run, parseScript).read(v)
		return hook, hook.Run != ""
	}
	if entries := v.entries(); len(entries) == 1 && strings.Contains(entries[0].name, " ") {
		v.fail(hinted("YAML reads this command as a mapping", "quote a command that holds a colon and a space"))
		return hook, false
	}
	before := len(v.src.problems)
	v.readKeys(hook.keys(m))
	if hook.Run == "" && len(v.src.problems) == before {
		v.fail(hinted("this hook has nothing to run", "add run: with a command"))
	}
	return hook, hook.Run != ""
}

// checkHooksApplyTo reports the hooks of a pool or a host that could never run.
func (s customSteps) checkHooksApplyTo(role Role) {
	for m, hooks := range s.hooks {
		if !m.appliesTo(role) {
			hooks[0].at.fail(hinted("this hook would never run", "init hooks are for masters, and join hooks for cloud and edge hosts"))
		}
	}
}

// addTo appends the files and hooks to the host. A file replaces an earlier one with the same path.
func (s customSteps) addTo(h *Host) {
	for _, file := range s.files {
		h.Files = append(slices.DeleteFunc(h.Files, file.samePath), file)
	}
	for _, m := range slices.Sorted(maps.Keys(s.hooks)) {
		if !m.appliesTo(h.Role) {
			continue
		}
		if h.Hooks == nil {
			h.Hooks = map[Moment][]Hook{}
		}
		for _, e := range s.hooks[m] {
			if e.Name != "" && slices.ContainsFunc(h.Hooks[m], func(other Hook) bool { return other.Name == e.Name }) {
				e.at.fail(hinted(fmt.Sprintf("the name %q is used twice", e.Name), "the hooks of the fleet, the pool and the host add up"))
			}
			h.Hooks[m] = append(h.Hooks[m], e.Hook)
		}
	}
}

var hookNameSyntax = regexp.MustCompile(`^[a-zA-Z][\w.-]{0,62}$`)

func parseHookName(text string) (string, error) {
	return matchSyntax(hookNameSyntax, text, "a hook's name",
		"start with a letter, and use up to 63 letters, digits, dots, dashes and underscores")
}

func parseScript(text string) (string, error) {
	if strings.ContainsRune(text, 0) {
		return "", errors.New("a script cannot hold a NUL character")
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}

func parseRetries(text string) (int, error) { return parseNumber(text, "a number", 0, 100) }

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || timeout < time.Second || timeout > 24*time.Hour {
		return 0, invalid(text, "a duration from a second to a day", "give it a unit, as in 90s or 30m")
	}
	return timeout, nil
}
