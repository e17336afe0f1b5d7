package plays

import (
	"context"
	"fmt"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/transport"
)

// A Command is what Exec runs.
type Command struct {
	// Script is POSIX sh.
	Script string
	Sudo   bool
	// Done, if set, is called as each host finishes, from many goroutines.
	Done func(HostSummary)
}

// A CommandResult holds the command's own bytes, without banners or login noise.
type CommandResult struct {
	// ExitCode is -1 for a command that did not come to its own end.
	ExitCode       int
	Stdout, Stderr []byte
	// Truncated is true when only the end of the output was kept.
	Truncated bool
}

// Exec runs one command on the selected hosts, at most once on each whatever the link does. It needs no cluster.
func Exec(ctx context.Context, options Options, command Command) (Summary, error) {
	return run(options, func(f *fleet) error {
		f.onEach(ctx, "exec", func(h *machine, conn node.Conn) {
			result, err := conn.RunDetached(ctx, transport.Command{Script: command.Script, Root: command.Sudo})
			if err == nil || len(result.Stdout)+len(result.Stderr) > 0 {
				h.summary.Command = &CommandResult{ExitCode: result.ExitCode, Stdout: result.Stdout, Stderr: result.Stderr, Truncated: result.Truncated}
			}
			if err == nil && result.ExitCode != 0 {
				err = fmt.Errorf("exit status %d", result.ExitCode)
			}
			if h.summary.Result = playbook.OK; err != nil {
				h.fail("exec", err)
			}
			if command.Done != nil {
				command.Done(f.summaryOf(h))
			}
		})
		return nil
	})
}

// onEach does work that needs no cluster on each selected host that answers.
func (f *fleet) onEach(ctx context.Context, step string, work func(h *machine, conn node.Conn)) {
	f.connectEach(ctx, f.selected(), func(h *machine, err error) {
		defer f.tellOutcome(h)
		if err != nil {
			h.fail(playbook.ObserveStep, err)
			return
		}
		defer h.Close()
		f.emit(playbook.Event{Kind: playbook.StepStarted, Target: h.String(), Step: step})
		work(h, h.Conn())
	})
}
