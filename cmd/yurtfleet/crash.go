package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"syscall"
)

// Go ends a program that crashes with status 2, which here promises that nothing was changed.

// reportCrash, deferred, makes that 1 for a panic in a play, a host's work or the cluster's.
func reportCrash() {
	if value := recover(); value != nil {
		fmt.Fprintf(os.Stderr, "error: yurtfleet has crashed: %v\n\n%s\nhint: the next run rolls back what this one left half done\n", value, debug.Stack())
		os.Exit(exitFailed)
	}
}

// prepareForCrash does the same for the signals that ask for one. What Go lets no program catch, such as a lack of memory, ends it by SIGABRT.
func prepareForCrash() {
	debug.SetTraceback("crash")
	forbidCoreFile()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGQUIT, syscall.SIGABRT)
	go func() {
		fmt.Fprintln(os.Stderr, "error: yurtfleet has got the signal", <-signals)
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 2) // there is nowhere else to tell of it
		os.Exit(exitFailed)
	}()
}
