package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/term"

	"github.com/yurtfleet/yurtfleet/internal/report"
)

func (a *app) hasTerminal() bool { return term.IsTerminal(int(a.stdin.Fd())) }

func (a *app) askSecret(question string) (string, error) {
	fmt.Fprint(a.stderr, report.Printable(question))
	defer fmt.Fprintln(a.stderr)
	secret, err := term.ReadPassword(int(a.stdin.Fd()))
	return string(secret), err
}

// confirm takes nothing but a yes for a yes.
func (a *app) confirm(ctx context.Context, question string) error {
	fmt.Fprintf(a.stderr, "%s [y/N] ", report.Printable(question))
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.stdin).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return errors.New("not confirmed, so nothing was changed")
		}
		return nil
	}
}
