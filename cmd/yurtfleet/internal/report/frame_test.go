package report

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func texts(lines []line) (text string) {
	for _, l := range lines {
		text += l.text + "\n"
	}
	return text
}

func TestFrame(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	b := newBoard(at(0))
	for i, e := range []playbook.Event{
		{Kind: playbook.Selected, Total: 7},
		{Kind: playbook.Finished, Target: "off", Step: "connect", Result: playbook.Unreachable, Err: errors.New("no route")},
		{Kind: playbook.StepStarted, Target: "m1", Step: "init"},
		{Kind: playbook.Waiting, Target: "a", Message: "the control plane"},
		{Kind: playbook.Waiting, Target: "b", Message: "the control plane"},
		{Kind: playbook.StepStarted, Target: "till-1", Step: "upload"},
		{Kind: playbook.Uploading, Target: "till-1", Done: 38e6, Total: 100e6},
		{Kind: playbook.StepFailed, Target: "till-2", Step: "join", Err: errors.New("\x1b[2Jno\nhint: more")},
		{Kind: playbook.RollingBack, Target: "till-2"},
		{Kind: playbook.Finished, Target: "cluster", Result: playbook.Changed},
		{Kind: playbook.Uploading, Target: "till-1", Done: 46e6, Total: 100e6},
	} {
		b.update(e, at(int64(i)))
	}
	assert.Equal(t, `10s  1 of 7 hosts done: 1 unreachable
till-2   join: \x1b[2Jno
off      connect: no route
2 wait for the control plane
m1           8s  init
till-1       5s  upload                 [====      ] 46%   2.0 MB/s 27s left
till-2       2s  rolling back
`, texts(b.frame(at(10), 79, 23)))
}

func TestAThousandHostsFitAnyWindow(t *testing.T) {
	now := time.Unix(0, 0)
	b := newBoard(now)
	for i := range 1000 {
		target := fmt.Sprintf("host-%d.a-long-name-for-a-shop.example.com", i)
		b.update([]playbook.Event{
			{Kind: playbook.StepStarted, Target: target, Step: "upload-artifacts"},
			{Kind: playbook.Waiting, Target: target, Message: fmt.Sprint("lock ", i)},
			{Kind: playbook.Finished, Target: target, Step: "join", Result: playbook.Failed, Err: errors.New(strings.Repeat("東京\t", 99))},
			{Kind: playbook.Finished, Target: target, Result: playbook.Changed},
		}[i%4], now)
	}
	for _, formatSize := range [][2]int{{79, 23}, {200, 30}, {20, 5}, {1, 1}} {
		lines := b.frame(now, formatSize[0], formatSize[1])
		assert.LessOrEqual(t, len(lines), formatSize[1])
		for _, l := range lines {
			assert.LessOrEqual(t, len(strings.NewReplacer("東", "xx", "京", "xx").Replace(l.text)), formatSize[0], l.text)
		}
	}
	shown := texts(b.frame(now, 79, 23))
	for _, want := range []string{"500 of 500 hosts done: 250 failed, 250 changed", "and 246 more failures", "and 239 more at work"} {
		assert.Contains(t, shown, want)
	}
}

func TestLiveGivesWayToQuestionsAndResults(t *testing.T) {
	for _, color := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			var screen strings.Builder
			live := NewLive(&screen, Terminal{Writer: &screen, Color: color, Size: func() (int, int) { return 80, 24 }})
			later := func() string {
				time.Sleep(2 * time.Second)
				live.mutex.Lock()
				defer live.mutex.Unlock()
				defer screen.Reset()
				return screen.String()
			}
			live.Event(playbook.Event{Kind: playbook.StepStarted, Target: "till", Step: "join"})
			drawn := later()
			require.Contains(t, drawn, "join")
			assert.Equal(t, color, strings.Contains(drawn, "\x1b[1m"))

			resume := live.Pause()
			assert.True(t, strings.HasSuffix(later(), eraseBelow))
			assert.Empty(t, later())
			resume()
			assert.Contains(t, later(), "join")

			live.Summary(plays.Summary{}, errors.New("bad"))
			assert.True(t, strings.HasSuffix(later(), eraseBelow+"error: bad\n"))
			live.Pause()()
			assert.Empty(t, later(), "nothing is drawn after the summary")
		})
	}
}
