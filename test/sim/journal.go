package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// An entry is a line of the journal. Its undo stands for what the real one saves.
type entry struct {
	kind, name, prior, step string
	undo                    func()
}

func (e entry) String() string {
	if e.kind == "commit" {
		return e.kind
	}
	return strings.Join([]string{e.kind, e.name, e.prior, e.step}, "\t")
}

// HasOpenTransaction reports whether the journal has entries that are not committed.
func (h *Host) HasOpenTransaction() bool {
	defer h.world.lock()()
	return h.committed() < len(h.journal)
}

func (h *Host) mark(name string) (value string) {
	for _, e := range h.journal {
		if e.kind == "mark" && e.name == name {
			value = e.prior
		}
	}
	return value
}

func (h *Host) lastTransaction() string { return cmp.Or(h.mark("transaction"), "-") }

// committed counts the entries up to the last commit.
func (h *Host) committed() int {
	return slices.IndexFunc(h.journal, func(e entry) bool { return e.kind == "commit" }) + 1
}

func (s *script) record(kind, name, prior string, undo func()) {
	s.hasState = true
	s.journal = append(s.journal, entry{kind, name, prior, s.step, undo})
}

func (s *script) journalCall(name string, args []string) error {
	switch name {
	case "begin", "hold_entries", "claim_ahead", "write_entries", "hold_timer", "guard_login", "stop_kubeadm":
	case "make_state":
		s.hasState = true
	case "mark":
		s.record("mark", args[0], args[1], nil)
	case "begin_custom":
		s.record("custom", s.step, "-", nil)
	case "open_transaction":
		if s.timerSet = false; s.lastTransaction() != args[0] {
			s.hasState = true
			s.journal = append(s.journal, entry{"mark", "transaction", args[0], "-", nil})
		}
	case "arm_timer":
		s.timerSet = true
	case "require_transaction":
		if s.lastTransaction() != args[0] {
			return failure("the host has rolled this run's changes back by itself, as the run was out of touch")
		}
	case "commit":
		s.commit()
	case "undo":
		s.undo(args[0], s.step)
	case "release_hub":
		s.releaseHub(args)
	default:
		return errUnknown
	}
	return nil
}

// commit keeps the first entry for each thing, and the last value of each mark.
func (h *Host) commit() {
	if len(h.journal) == 0 {
		return
	}
	var kept, marks []entry
	for _, e := range h.journal {
		same := func(other entry) bool { return other.kind == e.kind && other.name == e.name }
		switch {
		case e.kind == "commit" || e.kind == "custom":
		case e.kind == "mark":
			marks = append(slices.DeleteFunc(marks, same), e)
		case !slices.ContainsFunc(kept, same):
			kept = append(kept, e)
		}
	}
	h.journal, h.timerSet = slices.Concat(kept, marks, []entry{{kind: "commit"}}), false
}

func (h *Host) undo(scope, step string) {
	keep := 0
	for i, e := range h.journal {
		if (scope != "all" && e.kind == "commit") || (scope == "step" && e.step != step) {
			keep = i + 1
		}
	}
	if slices.ContainsFunc(h.journal[keep:], func(e entry) bool { return e.kind == "pods" }) {
		h.stop(kubeletUnit)
	}
	for _, e := range slices.Backward(h.journal[keep:]) {
		if e.undo != nil {
			e.undo()
		}
	}
	h.journal = h.journal[:keep]
	h.timerSet = h.timerSet && h.committed() < keep
}

// runTimer rolls back a worker whose run has been silent. It is enough to do that when the next session starts.
func (h *Host) runTimer() {
	if h.timerSet && time.Since(h.heard) >= 3*time.Minute && h.mark("etcd-address") == "" {
		h.undo("open", "")
		h.lease = lease{}
	}
}

// releaseHub undoes the entries of the hub's steps, and only drops those for the kubelet.
func (h *Host) releaseHub(steps []string) {
	var others, reopened []entry
	for _, e := range h.journal {
		if !slices.Contains(steps, e.step) {
			others = append(others, e)
		} else if e.name != kubeletUnit && !strings.HasSuffix(e.name, "/kubeadm-flags.env") {
			reopened = append(reopened, e)
		}
	}
	h.journal = slices.Concat(others, reopened)
	h.undo("open", "")
}
