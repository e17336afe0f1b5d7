package redact

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// maskPlainly tries each secret at each place.
func maskPlainly(text string, secrets []string) string {
	var shown strings.Builder
	hiddenUntil := -1
	for i := range len(text) {
		followsMask := i <= hiddenUntil
		for _, secret := range secrets {
			if strings.HasPrefix(text[i:], secret) {
				hiddenUntil = max(hiddenUntil, i+len(secret))
			}
		}
		if i >= hiddenUntil {
			shown.WriteByte(text[i])
		} else if !followsMask {
			shown.WriteString(Mask)
		}
	}
	return shown.String()
}

func word(random *rand.Rand, letters string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

// With so few letters, secrets overlap, touch and start with each other all the time.
func TestAStreamIsMaskedHoweverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		secrets := make([]string, random.IntN(8))
		for i := range secrets {
			secrets[i] = word(random, "ab", 1+random.IntN(9))
		}
		var r Redactor
		r.Add(secrets...)
		text := word(random, "aaabbbc", random.IntN(60))
		want := maskPlainly(text, secrets)
		require.Equal(t, want, r.String(text), "%q in %q", secrets, text)

		var shown strings.Builder
		w := r.Writer(&shown)
		for rest := text; rest != ""; {
			n, err := io.WriteString(w, rest[:min(random.IntN(12), len(rest))])
			require.NoError(t, err)
			rest = rest[n:]
		}
		require.NoError(t, w.Close())
		require.Equal(t, want, shown.String(), "%q in %q", secrets, text)
	}
}

// BenchmarkManyTokens adds a token for each host, and masks that host's events.
func BenchmarkManyTokens(b *testing.B) {
	const eventsPerHost, event = 100, "/etc/systemd/system/yurthub.service, restart yurthub.service"
	for _, hosts := range []int{100, 1000, 5000} {
		b.Run(fmt.Sprint(hosts), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			for b.Loop() {
				var r Redactor
				for range hosts {
					token := word(random, "abcdefghijklmnopqrstuvwxyz0123456789", 16)
					r.Add(token)
					for range eventsPerHost {
						r.String(event)
					}
					require.Equal(b, Mask, r.String(token))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*hosts), "µs/host")
		})
	}
}
