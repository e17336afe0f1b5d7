package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/yurtfleet/yurtfleet/cmd/yurtfleet/internal/report"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// outputs are where a run is told of.
type outputs struct {
	logPath, junitPath string
	// ownsScreen leaves the terminal to another program. quiet spares a command of one step its lines of progress.
	ownsScreen, quiet bool

	chosenReporter report.Reporter
	record         *report.Record
	log            *report.Log
}

// A document is the JSON line of a command that prints a file.
type document struct {
	Type       string `json:"type"`
	Inventory  string `json:"inventory,omitempty"`
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Schema     string `json:"schema,omitempty"`
}

func (a *app) reporter() report.Reporter {
	if a.chosenReporter != nil {
		return a.chosenReporter
	}
	switch terminal, canDraw := liveTerminal(a.stderr); {
	case a.output == "json":
		a.chosenReporter = report.NewJSON(a.stdout)
	case canDraw && !a.verbose && !a.ownsScreen:
		a.chosenReporter = report.NewLive(a.stdout, terminal)
	default:
		a.chosenReporter = report.NewText(a.stdout, a.stderr, a.verbose)
	}
	return a.chosenReporter
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// liveTerminal leaves out Windows' old console, which shows escape sequences as text, and CI, whose terminal is a log.
func liveTerminal(w io.Writer) (report.Terminal, bool) {
	if !isTerminal(w) || os.Getenv("TERM") == "dumb" || os.Getenv("CI") != "" || runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == "" {
		return report.Terminal{}, false
	}
	return report.Terminal{Writer: w, Color: os.Getenv("NO_COLOR") == "", Size: func() (int, int) {
		columns, lines, _ := term.GetSize(int(w.(*os.File).Fd()))
		return cmp.Or(columns, 80), cmp.Or(lines, 24)
	}}, true
}

// tell takes a play's events.
func (a *app) tell(e playbook.Event) {
	if a.record.Event(e); a.log != nil {
		a.log.Event(e)
	}
	if _, isPlain := a.reporter().(*report.Text); !isPlain || !a.quiet || a.verbose || e.Kind == playbook.Warning {
		a.reporter().Event(e)
	}
}

// pause keeps a live view off the screen until resume is called.
func (a *app) pause() (resume func()) {
	if live, ok := a.reporter().(*report.Live); ok {
		return live.Pause()
	}
	return func() {}
}

// say tells a person something beside the command's result.
func (a *app) say(format string, args ...any) {
	defer a.pause()()
	fmt.Fprintln(a.stderr, report.Printable(fmt.Sprintf(format, args...)))
}

func (a *app) openLog() (err error) {
	title := a.command.CommandPath() + ", version " + version()
	switch a.logPath {
	case "none":
	case "":
		folder, err := logFolder()
		if err == nil {
			a.log, err = report.NewLogIn(folder, a.command.Name(), title)
		}
		if err != nil { // a job with no home has work to do all the same
			a.tell(playbook.Event{Kind: playbook.Warning, Target: "log", Message: err.Error() + "; name a file with --log, or give --log none"})
		}
	default:
		if isSameFile(a.logPath, a.inventoryPath) {
			return fmt.Errorf("--log: %s is the inventory", a.logPath)
		}
		if a.log, err = report.OpenLog(a.logPath, title); err != nil {
			return fmt.Errorf("--log: %w", err)
		}
	}
	return nil
}

func logFolder() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "yurtfleet", "logs"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state", "yurtfleet", "logs"), err
}

// junitIn finds the flag behind a bad one, at which parsing has stopped.
func junitIn(args []string) string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	path := flags.String("junit", "", "")
	_ = flags.Parse(args) // the command line is known to be bad
	return *path
}

// clearJUnit makes sure before the run that the report can be written, and that an older one cannot pass for it.
func (a *app) clearJUnit() error {
	if a.junitPath == "" {
		return nil
	}
	old, err := contentOf(a.junitPath)
	if a.junitPath == "-" {
		err = errors.New("FILE must be a path")
	} else if err == nil && len(old) > 0 && !bytes.Contains(old, []byte("<testsuite")) {
		err = fmt.Errorf("%s is there, and is no JUnit report", a.junitPath)
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(a.junitPath), 0o777)
	}
	if err == nil {
		err = os.WriteFile(a.junitPath, nil, 0o666)
	}
	if err != nil {
		a.junitPath = ""
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}

// closeOutputs comes after the summary, when the status is known.
func (a *app) closeOutputs(summary plays.Summary, err error) {
	if a.junitPath != "" {
		name := strings.TrimPrefix(a.command.CommandPath(), a.command.Root().Name()+" ")
		if err := os.WriteFile(a.junitPath, a.record.JUnit(name, summary, err, a.status == exitOK), 0o666); err != nil {
			a.say("error: --junit: %s", err)
			a.status = cmp.Or(a.status, exitFailed)
		}
	}
	if a.log != nil {
		a.log.Close(summary, err, a.status)
	}
}
