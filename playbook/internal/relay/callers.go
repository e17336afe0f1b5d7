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
	relays := s.live()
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
		box := s.Box(name)
		ip := box.Address.As4()
		caller := byAddress[fmt.Sprintf("%02X%02X%02X%02X", ip[3], ip[2], ip[1], ip[0])] // as /proc/net/tcp has it
		caller.LastSeen = slices.MaxFunc([]time.Time{caller.LastSeen, box.Time}, time.Time.Compare)
		callers[name] = caller
	}
	return callers, errors.Join(errs...)
}
