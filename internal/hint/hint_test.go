package hint_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/redact"
)

func TestAHintIsALineAfterItsError(t *testing.T) {
	err := hint.Addf(fs.ErrNotExist, "create %s", "it")
	require.EqualError(t, err, "file does not exist\nhint: create it")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, hint.Add(nil, "unused"))
}

func TestHasFindsAHintInWrappedErrorsAndNotInText(t *testing.T) {
	hinted := hint.Add(fs.ErrNotExist, "create it")
	require.True(t, hint.Has(errors.Join(fs.ErrClosed, fmt.Errorf("read: %w", hinted))))
	require.False(t, hint.Has(errors.New(hinted.Error())))
	require.False(t, hint.Has(nil))
}

func TestASecretInAHintIsMasked(t *testing.T) {
	var secrets redact.Redactor
	secrets.Add("hunter2")
	err := secrets.Error(hint.Add(errors.New("refused"), "is hunter2 right?"))
	require.EqualError(t, err, "refused\nhint: is *** right?")
}
