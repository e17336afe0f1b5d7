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
	ExitCode       int
	Stdout, Stderr []byte
	// Truncated is true when only the end of the output was kept.
	Truncated bool
}

// Exec runs one command on the selected hosts. It needs no cluster, and is never retried.
func Exec(ctx context.Context, options Options, command Command) (Summary, error) {
	return run(options, func(f *fleet) error {
		f.each(ctx, f.selected(), func(h *machine) {
			f.exec(ctx, h, command)
			if h.summary.Name = h.String(); command.Done != nil {
				command.Done(h.summary)
			}
		})
		return nil
	})
}

func (f *fleet) exec(ctx context.Context, h *machine, command Command) {
	const step = "exec"
	conn, err := f.dialer.Dial(ctx, node.Target(h.Host))
	if err != nil {
		h.fail(playbook.ObserveStep, err)
		return
	}
	defer conn.Close()
	result, err := conn.Run(ctx, transport.Command{Script: command.Script, Root: command.Sudo})
	if err != nil {
		h.fail(step, err)
		return
	}
	h.summary.Result = playbook.OK
	h.summary.Command = &CommandResult{ExitCode: result.ExitCode, Stdout: result.Stdout, Stderr: result.Stderr, Truncated: result.Truncated}
	if result.ExitCode != 0 {
		h.fail(step, fmt.Errorf("exit status %d", result.ExitCode))
	}
}
