package plays

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/transport"
)

// A fleet is the state of one run of a play.
type fleet struct {
	Options
	dialer  *transport.Dialer
	cluster *cluster.Cluster
	// hosts are all of the inventory's.
	hosts []*machine
	// dialAPI is set once the API is reached through masters.
	dialAPI kube.DialFunc
	// failures counts hosts, of selectedCount.
	failures      atomic.Int64
	selectedCount int
	// halt, set between batches, keeps all other hosts from changing.
	halt error
}

// A machine is a node, and its part in this run.
type machine struct {
	*node.Node
	selected bool
	site     *site
	// surveyed is true once survey has run, and surveyErr is what it met.
	surveyed  bool
	surveyErr error
	// recovered is true if an earlier run was cleaned up after, and ended once the summary has the outcome.
	recovered, ended bool
	summary          HostSummary
}

// run sets up a fleet, lets the play work on it, and sums up.
func run(options Options, play func(*fleet) error) (Summary, error) {
	options.Concurrency = cmp.Or(options.Concurrency, DefaultConcurrency)
	selected, err := options.Inventory.Select(options.Selection)
	if err != nil && len(options.Inventory.Hosts) > 0 { // with none, a play has only the cluster to work on
		return Summary{}, UsageError{err}
	}
	f := &fleet{Options: options, cluster: cluster.New(options.Inventory, cmp.Or(options.ReadyTimeout, DefaultReadyTimeout))}
	f.dialer = transport.NewDialer(transport.Options{
		ConnectTimeout: options.ConnectTimeout, Wait: options.Wait, Bandwidth: options.Bandwidth, Prompt: f.learnSecrets(),
	})
	defer f.close()
	f.selectedCount, f.cluster.Tell, f.cluster.IsOperator = len(selected), f.emit, options.Operator
	holder, dial := node.ThisRun(), options.dial
	if dial == nil {
		dial = node.DialWith(f.dialer)
	}
	for i := range options.Inventory.Hosts {
		listed := &options.Inventory.Hosts[i]
		h := &machine{Node: node.New(listed, f.cluster, dial, holder), summary: HostSummary{Host: *listed}}
		h.summary.Result, h.NoRollback = playbook.Skipped, options.NoRollback
		if h.selected = len(selected) > 0 && sameHost(selected[0], *listed); h.selected { // Select keeps the order
			selected = selected[1:]
		}
		f.hosts = append(f.hosts, h)
	}
	tellApart(f.hosts)
	f.tellSelection()
	err = play(f)
	var summary Summary
	for _, h := range f.selected() {
		summary.Hosts = append(summary.Hosts, f.summaryOf(h))
	}
	return summary, f.cluster.Secrets.Error(err)
}

// tellApart names the jump host where every shop has a 192.168.1.21.
func tellApart(hosts []*machine) {
	counts := map[string]int{}
	for _, h := range hosts {
		counts[h.String()]++
	}
	for _, h := range hosts {
		if counts[h.String()] > 1 && h.Host.SSH.Jump != "" {
			h.Route = " via " + h.Host.SSH.Jump
		}
	}
}

func (f *fleet) tellSelection() {
	f.emit(playbook.Event{Kind: playbook.Selected, Total: int64(f.selectedCount)})
}

// tellOutcome is for a host that ends outside the engine, which tells of its own.
func (f *fleet) tellOutcome(h *machine) {
	f.emit(playbook.Event{Kind: playbook.Finished, Target: h.String(), Step: h.summary.Step, Result: h.summary.Result, Err: h.summary.Err})
}

func sameHost(a, b inventory.Host) bool {
	return a.Name == b.Name && a.Address == b.Address && a.SSH == b.SSH
}

func (f *fleet) close() {
	f.unlockAll()
	f.cluster.Close()
	_ = f.dialer.Close() // nothing is in flight
}

func where(hosts []*machine, keep func(*machine) bool) []*machine {
	var kept []*machine
	for _, h := range hosts {
		if keep(h) {
			kept = append(kept, h)
		}
	}
	return kept
}

func isSelected(h *machine) bool { return h.selected }
func isMaster(h *machine) bool   { return h.IsMaster() }
func isWorker(h *machine) bool   { return !h.IsMaster() }

func (f *fleet) selected() []*machine { return where(f.hosts, isSelected) }
func (f *fleet) masters() []*machine  { return where(f.hosts, isMaster) }

// connectEach logs in to the hosts and does work for each, a bounded number at a time.
func (f *fleet) connectEach(ctx context.Context, hosts []*machine, work func(h *machine, connectErr error)) {
	errands := make([]playbook.Walker, len(hosts))
	for i, h := range hosts {
		errands[i] = playbook.Errand{Connect: h.Connect, Work: func(err error) { work(h, err) }}
	}
	f.engine().Run(ctx, errands...)
}

// fail records an error that a host met outside the engine.
func (h *machine) fail(step string, err error) {
	h.summary.Outcome, h.ended = playbook.Outcome{Result: playbook.Failed, Step: step, Err: err}, true
	if (step == playbook.ObserveStep || step == playbook.LockStep) && node.IsUnreachable(err) {
		h.summary.Result = playbook.Unreachable
	}
}

func (h *machine) isDone() bool {
	return h.summary.Result == playbook.OK || h.summary.Result == playbook.Changed
}

func (f *fleet) engine() playbook.Engine {
	return playbook.Engine{
		Concurrency: f.Concurrency,
		Retry: playbook.Policy{Attempts: 5, Delay: time.Second, MaxDelay: 10 * time.Second, Transient: func(err error) bool {
			// The transport has waited out a lost link by itself; what is left for us is a reboot.
			return errors.Is(err, transport.ErrOutcomeUnknown) || kube.IsTransient(err)
		}},
		Unreachable: node.IsUnreachable,
		NoRollback:  f.NoRollback,
		Emit:        f.emit,
	}
}

func (f *fleet) warn(target fmt.Stringer, format string, args ...any) {
	f.emit(playbook.Event{Kind: playbook.Warning, Target: target.String(), Message: fmt.Sprintf(format, args...)})
}

func names(hosts []*machine) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.String()
	}
	return names
}
