// Command yurtfleet builds OpenYurt clusters over SSH, and takes them apart.
package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"
)

var errInterrupted = errors.New("interrupted")

func main() { os.Exit(run()) }

func run() int {
	// The libraries log what they also return, or what they will retry by themselves.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	klog.SetSlogLogger(slog.Default())
	klog.SetOutput(io.Discard)
	// Ignore SIGPIPE: a closed pipe must not kill a run halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errInterrupted) // hosts roll back
		<-signals
		os.Exit(exitInterrupted) // the next run rolls them back
	}()
	return execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}
