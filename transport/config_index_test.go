package transport

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheBlocksOfOtherHostsAreLeftOut(t *testing.T) {
	t.Parallel()
	d := newDialer(t, Options{})
	lines, err := d.config(tempFile(t, "Port 1\nHost a b a\nPort 2\nHost c\nPort 3\nHost *b !c\nPort 4\nHost b\nPort 5\nMatch all\nPort 6\n"))
	require.NoError(t, err)
	assert.Equal(t, []int{0, 1, 2, 5, 6, 9, 10}, d.linesFor(lines, "a"))
	assert.Equal(t, []int{0, 1, 2, 5, 6, 7, 8, 9, 10}, d.linesFor(lines, "b"))
	assert.Equal(t, []int{0, 5, 6, 9, 10}, d.linesFor(lines, "other"))
}
