package plays

import (
	"context"
	"fmt"

	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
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
	return play(ctx, options, func(r *run) []stage {
		return []stage{r.onEach("exec", func(ctx context.Context, h *fleet.Host) error {
			defer h.Close()
			result, err := h.Conn().RunDetached(ctx, transport.Command{Script: command.Script, Root: command.Sudo})
			if err == nil || len(result.Stdout)+len(result.Stderr) > 0 {
				mask := r.Cluster.Secrets.Bytes
				r.details[h].Command = &CommandResult{ExitCode: result.ExitCode, Stdout: mask(result.Stdout), Stderr: mask(result.Stderr), Truncated: result.Truncated}
			}
			if err == nil && result.ExitCode != 0 {
				err = fmt.Errorf("exit status %d", result.ExitCode)
			}
			if command.Done != nil {
				h.Outcome = fleet.OutcomeOf("exec", err)
				command.Done(r.summaryOf(h))
			}
			return err
		})}
	})
}
