package main

import (
	"io"
	"sync/atomic"
)

// A checkedWriter remembers its first error. A run goes on without its output, but must not end as if it had been written.
type checkedWriter struct {
	io.Writer
	failure atomic.Pointer[error]
}

func (w *checkedWriter) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	n, err := w.Writer.Write(text)
	w.fail(err)
	return n, err
}

// fail notes that some output is lost, unless err is nil.
func (w *checkedWriter) fail(err error) {
	if err != nil {
		w.failure.CompareAndSwap(nil, &err)
	}
}

// checkStdout fails the command if some of its output is lost. It tells of that once.
func (a *app) checkStdout() {
	if err := a.stdout.failure.Swap(nil); err != nil {
		a.printNotice("error: the output is incomplete: %s", *err)
		if a.status == exitOK || a.status == exitUnreachable || a.status == exitHasWork {
			a.status = exitFailed
		}
	}
}
