package relay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// A Caller is what the relays have seen of a box.
type Caller struct {
	// Relays names the masters that it is connected to.
	Relays   []string
	LastSeen time.Time
}

// Callers asks the relays about each box that has a key. One that fails to answer is left out, with an error.
func (s *Set) Callers(ctx context.Context) (map[string]Caller, error) {
	callers, err := s.callersOf(ctx, s.live())
	for name, caller := range callers {
		if enrolled := s.Box(name).Time; enrolled.After(caller.LastSeen) {
			callers[name] = Caller{Relays: caller.Relays, LastSeen: enrolled}
		}
	}
	return callers, err
}

// Dependants names the boxes that no other master's relay is known to have seen, and so may dial none but this one.
func (s *Set) Dependants(ctx context.Context, host *inventory.Host) (names []string) {
	others := slices.DeleteFunc(s.live(), func(m *master) bool { return m.host == host })
	callers, _ := s.callersOf(ctx, others) // one that does not say has seen none
	for _, name := range s.Enrolled() {
		if callers[name].LastSeen.IsZero() {
			names = append(names, name)
		}
	}
	return names
}

func (s *Set) callersOf(ctx context.Context, relays []*master) (map[string]Caller, error) {
	answers, errs := make([]map[string][]string, len(relays)), make([]error, len(relays))
	var all sync.WaitGroup
	for i, m := range relays {
		all.Go(func() {
			output, err := m.session.Query(ctx, script.RelayCallers())
			if answers[i] = facts.ParseValues(string(output)); err != nil {
				errs[i] = fmt.Errorf("%s: %w", m.host, err)
			}
		})
	}
	all.Wait()

	byAddress := map[string]Caller{}
	for i, answer := range answers {
		for _, line := range answer["seen"] {
			address, text, _ := strings.Cut(line, " ")
			seconds, _ := strconv.ParseInt(text, 10, 64) // a damaged line counts as never
			if caller := byAddress[address]; time.Unix(seconds, 0).After(caller.LastSeen) {
				byAddress[address] = Caller{Relays: caller.Relays, LastSeen: time.Unix(seconds, 0)}
			}
		}
		for _, address := range answer["connected"] {
			byAddress[address] = Caller{Relays: append(byAddress[address].Relays, relays[i].host.String()), LastSeen: time.Now()}
		}
	}
	callers := map[string]Caller{}
	for _, name := range s.Enrolled() {
		ip := s.Box(name).Address.As4()
		callers[name] = byAddress[fmt.Sprintf("%02X%02X%02X%02X", ip[3], ip[2], ip[1], ip[0])] // as /proc/net/tcp has it
	}
	return callers, errors.Join(errs...)
}
