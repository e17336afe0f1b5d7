package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

const (
	redrawEvery = 125 * time.Millisecond
	maxHeight   = 30
	eraseBelow  = "\r\x1b[J"
)

// A Terminal is where a Live draws.
type Terminal struct {
	io.Writer
	Size  func() (columns, lines int)
	Color bool
}

// Live is a Text that shows progress as a frame, redrawn below all other output. The cursor stays at the frame's top,
// so that resizing the window cannot leave a part of it behind.
type Live struct {
	*Text
	terminal Terminal

	mutex sync.Mutex
	board *board
	timer *time.Timer
	// shown is the frame on the screen. While paused is above 0, nothing is drawn.
	shown  string
	paused int
	// midLine is true while a line of output is half written, which a frame would overwrite.
	midLine bool
}

// NewLive returns a reporter that draws from a play's start until its summary.
func NewLive(out io.Writer, terminal Terminal) *Live {
	l := &Live{terminal: terminal, board: newBoard(time.Now())}
	l.Text = NewText(aboveFrame{l, out}, aboveFrame{l, terminal}, false)
	return l
}

// Event implements Reporter.
func (l *Live) Event(e playbook.Event) {
	if e.Kind == playbook.Warning {
		l.Text.Event(e)
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.board.update(e, time.Now())
	if l.timer == nil {
		l.timer = time.AfterFunc(redrawEvery, l.draw)
	}
}

// Summary implements Reporter.
func (l *Live) Summary(summary plays.Summary, err error) {
	l.Pause()
	l.mutex.Lock()
	if l.timer != nil {
		l.timer.Stop()
	}
	l.mutex.Unlock()
	l.Text.Summary(summary, err)
}

// Pause takes the frame off the screen until resume is called, as for a question.
func (l *Live) Pause() (resume func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.paused++
	l.erase()
	return func() {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.paused--
		if l.timer != nil {
			l.timer.Reset(redrawEvery)
		}
	}
}

func (l *Live) erase() {
	if l.shown != "" {
		l.shown = ""
		_, _ = io.WriteString(l.terminal, eraseBelow)
	}
}

func (l *Live) draw() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.paused > 0 {
		return
	}
	l.timer.Reset(redrawEvery)
	if l.midLine {
		return
	}
	columns, height := l.terminal.Size()
	lines := l.board.frame(time.Now(), columns-1, min(height-1, maxHeight)) // some terminals wrap on reaching the last column
	var frame strings.Builder
	for _, line := range lines {
		if l.terminal.Color && line.style != plain {
			line.text = "\x1b[" + line.style + "m" + line.text + "\x1b[0m"
		}
		frame.WriteString("\r" + line.text + "\x1b[K\n")
	}
	fmt.Fprintf(&frame, "%s\x1b[%dA", eraseBelow, len(lines))
	if frame.String() != l.shown {
		l.shown = frame.String()
		_, _ = io.WriteString(l.terminal, l.shown) // a closed terminal must not stop a run halfway
	}
}

// aboveFrame is a writer that erases the frame first. The next frame is drawn below what it wrote.
type aboveFrame struct {
	live *Live
	to   io.Writer
}

func (a aboveFrame) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	a.live.mutex.Lock()
	defer a.live.mutex.Unlock()
	a.live.erase()
	n, err := a.to.Write(text)
	a.live.midLine = err == nil && text[n-1] != '\n'
	return n, err
}
