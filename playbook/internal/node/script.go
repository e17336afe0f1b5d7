package node

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/transport"
)

// errorLines is how much of a failed script's output an error shows.
const errorLines = 40

// Query runs lines that change nothing, as root, and returns their output.
func (n *Node) Query(ctx context.Context, lines ...script.Line) ([]byte, error) {
	return run(ctx, n.conn.Query, nil, lines)
}

// RunOnce runs lines that the journal has no part in, but that must not start anew after a lost link.
func (n *Node) RunOnce(ctx context.Context, lines ...script.Line) error {
	return n.runDetached(ctx, nil, append([]script.Line{script.HoldTimer()}, lines...))
}

// Tidy changes the host outside any transaction, as a reset does.
func (n *Node) Tidy(ctx context.Context, lines ...script.Line) error {
	return n.runDetached(ctx, nil, append(n.prologue(), lines...))
}

// prologue starts every script that changes the host: it waits for its turn, and makes sure of the lock.
func (n *Node) prologue() []script.Line { return []script.Line{script.Begin(n.step), n.fence()} }

func (n *Node) runDetached(ctx context.Context, stdin []byte, lines []script.Line) error {
	_, err := run(ctx, n.conn.RunDetached, stdin, lines)
	return err
}

func run(ctx context.Context, how func(context.Context, transport.Command) (transport.Result, error), stdin []byte, lines []script.Line) ([]byte, error) {
	result, err := how(ctx, transport.Command{Script: script.Text(lines...), Stdin: stdin, Root: true})
	switch {
	case err != nil:
		return nil, err
	case result.ExitCode != 0:
		return nil, scriptError(result)
	case result.Truncated:
		return nil, errors.New("the host's answer is too long to read")
	}
	return result.Stdout, nil
}

func scriptError(result transport.Result) error {
	output := strings.TrimSpace(string(result.Stderr))
	if output == fenced {
		return LockedError{}
	}
	if output == errUndoneAlone.Error() {
		return errUndoneAlone
	}
	if output == "" {
		return fmt.Errorf("a command on the host failed with status %d, and said nothing", result.ExitCode)
	}
	lines := strings.Split(output, "\n")
	return errors.New(strings.Join(lines[max(0, len(lines)-errorLines):], "\n"))
}

// UnitLog returns the end of a unit's log for an error message, or "" if it cannot be had.
func (n *Node) UnitLog(ctx context.Context, unit string) string {
	log, err := n.Query(ctx, script.UnitLog(unit))
	if err != nil {
		return ""
	}
	return fmt.Sprintf("\nthe log of %s ends:\n%s", unit, strings.TrimSpace(string(log)))
}
