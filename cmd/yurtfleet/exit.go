package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// The exit statuses, which are promised for good.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitUnreachable = 3
	exitInterrupted = 130
)

func exitStatus(summary plays.Summary, err error, allowed allowance) int {
	switch {
	case errors.As(err, new(plays.UsageError)):
		return exitUsage
	case err != nil:
		return exitFailed
	}
	var workers, unreachable int
	for _, h := range summary.Hosts {
		isWorker := h.Host.Role != inventory.Master
		if isWorker {
			workers++
		}
		switch {
		case h.Result == playbook.OK || h.Result == playbook.Changed:
		case h.Result == playbook.Unreachable && isWorker:
			unreachable++
		default:
			return exitFailed
		}
	}
	if !allowed.covers(unreachable, workers) {
		return exitUnreachable
	}
	return exitOK
}

// childStatus is the exit status of the user's own program, which becomes ours.
type childStatus int

func (s childStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// An allowance is a flag's count of hosts, or share of them.
type allowance struct {
	amount  uint64
	percent bool
}

func (a allowance) covers(some, all int) bool {
	if a.percent {
		return uint64(some)*100 <= a.amount*uint64(all)
	}
	return uint64(some) <= a.amount
}

func (a *allowance) Set(text string) (err error) {
	text, a.percent = strings.CutSuffix(text, "%")
	if a.amount, err = strconv.ParseUint(text, 10, 31); err != nil || (a.percent && a.amount > 100) {
		return errors.New("want a whole number, or a percentage up to 100%")
	}
	return nil
}

func (a *allowance) String() string {
	if a.percent {
		return fmt.Sprint(a.amount, "%")
	}
	return fmt.Sprint(a.amount)
}

func (*allowance) Type() string { return "N" }
