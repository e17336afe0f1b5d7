package report

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/redact"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

const maxLogs = 100

// A Log is a file with all of a run's progress and errors, but not its arguments or the output of exec. Since it stays
// on disk, anything that looks like a secret is masked too.
type Log struct {
	file *os.File
	text *Text
}

// OpenLog adds to the file at path.
func OpenLog(path, title string) (*Log, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l := &Log{file: file, text: NewText(redactingWriter{file}, redactingWriter{file}, true)}
	l.text.write(file, fmt.Sprintf("%s  %s\n", time.Now().Format(time.RFC3339), title))
	return l, nil
}

// NewLogIn starts a new file in a folder of logs, and removes the oldest.
func NewLogIn(folder, name, title string) (*Log, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(folder) // sorted by name, and so by time; on an error nothing is removed
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		_, err := time.Parse(logTime, e.Name()[:min(len(e.Name()), len(logTime))])
		return err != nil || !strings.HasSuffix(e.Name(), ".log")
	})
	for _, old := range entries[:max(len(entries)-maxLogs+1, 0)] {
		_ = os.Remove(filepath.Join(folder, old.Name())) // another run may have removed it
	}
	return OpenLog(filepath.Join(folder, fmt.Sprintf("%s%s-%d.log", time.Now().UTC().Format(logTime), name, os.Getpid())), title)
}

const logTime = "20060102-150405-"

// Path returns the log file's path.
func (l *Log) Path() string { return l.file.Name() }

// Event logs an event. It is safe for concurrent use.
func (l *Log) Event(e playbook.Event) { l.text.Event(e) }

// Close ends the log with the summary.
func (l *Log) Close(summary plays.Summary, err error, status int) {
	l.text.Summary(summary, err)
	l.text.write(l.file, fmt.Sprintf("exit status %d\n", status))
	_ = l.file.Close() // a full disk must not fail a run that went well
}

type redactingWriter struct{ io.Writer }

func (m redactingWriter) Write(text []byte) (int, error) {
	_, err := io.WriteString(m.Writer, new(redact.Redactor).Guess(string(text)))
	return len(text), err
}
