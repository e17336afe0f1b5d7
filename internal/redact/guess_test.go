package redact

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCheapTestsHideNoMatch(t *testing.T) {
	parts := strings.Split("PassWord|passwd|passphrase|ſecret|TOKEN|auth|authorization|credentials|psk|key-data|api_\u212aey|private-key|"+
		"name: |\n  VALUE: |\n|\n| | |=|: |\"|.|x|abcdef.|0123456789abcdef|eyJa.b.c|é", "|")
	random, masked := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		var text string
		for range random.IntN(12) {
			text += parts[random.IntN(len(parts))]
		}
		want := token.ReplaceAllString(text, "${1}${2}"+Mask)
		want = assignment.ReplaceAllString(variable.ReplaceAllString(want, "${1}"+Mask), "${1}"+Mask)
		require.Equal(t, want, new(Redactor).Guess(text), "%q", text)
		masked += strings.Count(want, Mask)
	}
	require.Greater(t, masked, 500)
}

func BenchmarkGuess(b *testing.B) {
	const usual = `2026-03-02T10:15:04+00:00 till-1 kubelet[812]: I0302 10:15:04.1 pod_startup_latency_tracker.go:104] "Observed pod startup" pod="kube-system/kube-proxy-x2v9k"` + "\n"
	log := strings.Repeat(strings.Repeat(usual, 9)+strings.Replace(usual, "Observed", "Mounted the secret for", 1), 100)
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		new(Redactor).Guess(log)
	}
}
