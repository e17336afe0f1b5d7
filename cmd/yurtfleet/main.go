// Command yurtfleet builds OpenYurt clusters over SSH, and takes them apart.
package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"k8s.io/klog/v2"
)

var errInterrupted = errors.New("interrupted")

func main() { os.Exit(run()) }

func run() int {
	defer reportCrash()
	prepareForCrash()
	collectAt(50) // a run keeps each host's facts and connection, and Go would let as much garbage again pile up

	// What the libraries log during a play goes to the run's log. The rest they also return.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	klog.SetSlogLogger(slog.Default())
	klog.SetOutput(io.Discard)
	// Ignore SIGPIPE: a closed pipe must not kill a run halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	stopAtSignal(cancel)
	return execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// collectAt sets by how many percent the heap may grow between collections, unless the user has.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// stopAtSignal returns once it listens. The first signal has the hosts roll back, and a second leaves that to the next run.
func stopAtSignal(cancel context.CancelCauseFunc) {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		stops = append(stops, syscall.SIGHUP)
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stops...)
	go func() {
		<-signals
		cancel(errInterrupted)
		for next := range signals {
			if next != syscall.SIGHUP { // a terminal that closes sends one, and its shell another
				os.Exit(exitInterrupted)
			}
		}
	}()
}
