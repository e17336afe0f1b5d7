// Package damage cuts, pads and garbles a text file, as a bad disk or a slip of the hand would.
package damage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A Case is one damaged version of a file.
type Case struct{ Name, Text string }

// AtEachLine returns a cut, a padded and a garbled version for each line. The seed chooses how each is done.
func AtEachLine(text string, seed uint64) []Case {
	random := rand.New(rand.NewPCG(seed, 0))
	lines := slices.Collect(strings.Lines(text))
	var cases []Case
	for i, line := range lines {
		before, after := strings.Join(lines[:i], ""), strings.Join(lines[i+1:], "")
		at := random.IntN(len(line))
		head, tail := before+line[:at], line[at:]+after
		for _, ways := range [][]Case{{
			{"cut before", before},
			{"cut inside", head},
		}, {
			{"padded with itself at the end", text + line},
			{"padded with all from it on", text + line + after},
			{"padded with zeros", head + strings.Repeat("\x00", 1+random.IntN(64)) + tail},
			{"padded with noise", before + line + noise(random, 1+random.IntN(40)) + "\n" + after},
		}, {
			{"garbled in one byte", head + noise(random, 1) + tail[1:]},
			{"garbled in one letter", head + string(rune('a'+random.IntN(26))) + tail[1:]},
			{"garbled by a gap", head + tail[1+random.IntN(len(line)-at):]},
			{"garbled away", before + after},
		}} {
			if way := ways[random.IntN(len(ways))]; way.Text != text {
				cases = append(cases, Case{fmt.Sprintf("line %d %s", i+1, way.Name), way.Text})
			}
		}
	}
	return cases
}

func noise(random *rand.Rand, size int) string {
	bytes := make([]byte, size)
	for i := range bytes {
		bytes[i] = byte(random.UintN(256))
	}
	return string(bytes)
}
