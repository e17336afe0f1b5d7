package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/yurtfleet/yurtfleet/cmd/yurtfleet/internal/report"
)

func (a *app) hasTerminal() bool { return term.IsTerminal(int(a.stdin.Fd())) }

func (a *app) askSecret(ctx context.Context, question string) (string, error) {
	defer a.pause()()
	terminal := int(a.stdin.Fd())
	echoing, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	defer term.Restore(terminal, echoing) //nolint:errcheck // matters only after a Ctrl-C, when nothing more can be done
	defer fmt.Fprintln(a.stderr)
	return a.ask(ctx, question, func() (string, error) {
		secret, err := term.ReadPassword(terminal)
		return string(secret), err
	})
}

// confirm takes nothing but a yes for a yes.
func (a *app) confirm(ctx context.Context, question string) error {
	defer a.pause()()
	answer, _ := a.ask(ctx, question+" [y/N] ", func() (string, error) { return bufio.NewReader(a.stdin).ReadString('\n') }) // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not confirmed, so nothing was changed")
	}
	return nil
}

// ask gives up when ctx ends, although a read from a terminal cannot be called off.
func (a *app) ask(ctx context.Context, question string, read func() (string, error)) (string, error) {
	fmt.Fprint(a.stderr, report.Printable(question))
	var answer string
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

type prompt = func(question string) (string, error)

// withReplay spares the user a second play's questions: replay gives each last answer to first once, and asks only then.
func withReplay(ask prompt) (first, replay prompt) {
	if ask == nil {
		return nil, nil
	}
	var answers sync.Map
	first = func(question string) (string, error) {
		answer, err := ask(question)
		answers.Store(question, answer)
		return answer, err
	}
	return first, func(question string) (string, error) {
		if answer, known := answers.LoadAndDelete(question); known {
			return answer.(string), nil
		}
		return ask(question)
	}
}
