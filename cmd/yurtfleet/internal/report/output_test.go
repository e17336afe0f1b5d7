package report

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// awkward returns a text of all that must not be cut in two, and of what looks like the summary's own fields.
func awkward(random *rand.Rand, size int) string {
	parts := []string{"a", "\r", "\n", "\r\n", "東", "😀", "\u202e", "\u2028", "\u009b", "\xf0\x9f", "\x80", "\x1b", `\`, "<", `"stdout":"`, `"stderr":"`}
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(parts[random.IntN(len(parts))])
	}
	return text.String()
}

func ranOn(name, stdout, stderr string) plays.HostSummary {
	return plays.HostSummary{Name: name, Command: &plays.CommandResult{Stdout: []byte(stdout), Stderr: []byte(stderr)}}
}

func TestOutputInPiecesIsAsIfWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		stdout, stderr := awkward(random, 500+random.IntN(30)), awkward(random, round%3*round%4*pieceSize)
		var out, errOut strings.Builder
		NewText(&out, &errOut, false).Output(ranOn("till", stdout, stderr))
		require.Equal(t, Printable(indent(stdout, "till | ")), out.String())
		require.Equal(t, Printable(indent(stderr, "till | ")), errOut.String())

		out.Reset()
		hosts := []plays.HostSummary{ranOn(`"stdout":"`, stdout, stderr), {Name: "off"}, ranOn("till", "", stdout)}
		NewJSON(&out).Summary(plays.Summary{Hosts: hosts}, nil)
		var summary struct{ Hosts []jsonCommand }
		require.NoError(t, json.Unmarshal([]byte(out.String()), &summary))
		stdout, stderr = string([]rune(stdout)), string([]rune(stderr))
		require.Equal(t, []jsonCommand{{Stdout: stdout, Stderr: stderr}, {}, {Stderr: stdout}}, summary.Hosts)
		require.Equal(t, Printable(out.String()), out.String())
	}
}

func TestFoldTellsOutputsApartByEveryByte(t *testing.T) {
	long := strings.Repeat("x", 3*pieceSize)
	var out, errOut strings.Builder
	NewText(&out, &errOut, false).Fold([]plays.HostSummary{ranOn("a", long+"1", ""), ranOn("b", long+"2", ""), ranOn("c", long, "2"), ranOn("d", long+"2", "")})
	assert.Equal(t, "2 hosts (b, d):\n  X2\na:\n  X1\nc:\n  X\n", strings.ReplaceAll(out.String(), long, "X"))
	assert.Equal(t, "c, on stderr:\n  2\n", errOut.String())
}

func TestTheLiveViewWaitsForTheEndOfALine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var screen strings.Builder
		live := NewLive(&screen, Terminal{Writer: &screen, Size: func() (int, int) { return 80, 24 }})
		live.Event(playbook.Event{Kind: playbook.Selected, Total: 1})
		for _, text := range []string{"one long ", "line\n"} {
			_, err := io.WriteString(live.out, text)
			require.NoError(t, err)
			time.Sleep(time.Second)
		}
		live.Summary(plays.Summary{}, nil)
		assert.Regexp(t, "^one long line\n.*looking at 1 host", screen.String())
	})
}
