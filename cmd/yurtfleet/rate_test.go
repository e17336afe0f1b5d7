package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRates(t *testing.T) {
	for text, want := range map[string]rate{"5000": 5000, "500k": 500_000, "10m": 10_000_000, "2MiB": 2 << 20, "1.5 MB/s": 1_500_000, "8Mbit": 1_000_000} {
		var r rate
		require.NoError(t, r.Set(text))
		assert.Equal(t, want, r, text)
	}
	for _, text := range []string{"", "0", "10", "-5k", "10Mb", "1,5M", "fast"} {
		assert.Error(t, new(rate).Set(text), text)
	}
}
