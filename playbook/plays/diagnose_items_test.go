package plays

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachItemIsAddedOnceWhereverTheLinkIsLost(t *testing.T) {
	const answer = "a.txt b25l\nempty \nlogs/b.log dHdvIHR3bw==\n"
	for cut := range len(answer) {
		var added []string
		w := &itemWriter{added: map[string]bool{}, add: func(name, text string) error {
			added = append(added, name+"="+text)
			return nil
		}}
		_, err := io.WriteString(w, answer[:cut])
		require.NoError(t, err)
		require.Len(t, added, strings.Count(answer[:cut], "\n"), "none is held until the end")
		w.Reset()
		_, err = io.Copy(w, iotest.OneByteReader(strings.NewReader(answer)))
		require.NoError(t, err)
		assert.Equal(t, []string{"a.txt=one", "empty=", "logs/b.log=two two"}, added)
	}
}

func TestADamagedAnswerIsRefused(t *testing.T) {
	for answer, want := range map[string]string{"../a b25l\n": "damaged", "a ???\n": "damaged", strings.Repeat("a", 2*maxItemLine): "too long"} {
		_, err := io.WriteString(&itemWriter{added: map[string]bool{}}, answer)
		assert.ErrorContains(t, err, want)
	}
}
