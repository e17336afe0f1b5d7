package redact

import (
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecretsAreMasked(t *testing.T) {
	var r Redactor
	assert.Equal(t, "nothing known", r.String("nothing known"))
	r.Add("", "hunter2\n", "abcd", "cdef", `pa"ss\`)
	for text, want := range map[string]string{
		"":                          "",
		"plain":                     "plain",
		"hunter2":                   "***",
		"a hunter2, hunter2 b":      "a ***, *** b",
		"<abcdef>":                  "<***>",
		fmt.Sprintf("%q", `pa"ss\`): `"***"`,
	} {
		assert.Equal(t, want, r.String(text))
	}
}

func TestAMaskedErrorKeepsItsKind(t *testing.T) {
	var r Redactor
	r.Add("hunter2")
	err := r.Error(fmt.Errorf("sent hunter2: %w", io.EOF))
	assert.Equal(t, "sent ***: EOF", fmt.Sprintf("%+v", err))
	require.ErrorIs(t, err, io.EOF)
	assert.NoError(t, r.Error(nil))
}
