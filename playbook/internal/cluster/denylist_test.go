package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNothingTakesARevokedNameOff(t *testing.T) {
	list := Denylist{Removed: []string{"b", "a"}}.With(Denylist{Revoked: []string{"b"}}).With(Denylist{Removed: []string{"b"}, RemovedMasters: []string{"m"}})
	assert.Equal(t, []string{"a", "b"}, list.Workers())
	assert.Equal(t, []string{"b"}, list.Without("a").Without("b").Without("m").Names())
	assert.Equal(t, []string{"a", "b", "m"}, list.Names(), "the list itself stays as it is")
}

func TestTheLongestNamesFitAnExpression(t *testing.T) {
	chunks := UserChunks(slices.Repeat([]string{strings.Repeat("n", 253)}, 5000))
	assert.Len(t, slices.Concat(chunks...), 5000)
	for _, chunk := range chunks {
		text, err := json.Marshal(chunk)
		require.NoError(t, err)
		assert.Less(t, len(text), 99_000)
	}
}
