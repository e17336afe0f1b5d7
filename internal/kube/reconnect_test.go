package kube

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type link func(*http.Request) (*http.Response, error)

func (l link) RoundTrip(request *http.Request) (*http.Response, error) { return l(request) }

func answer(parts ...io.Reader) (*http.Response, error) {
	return &http.Response{Body: io.NopCloser(io.MultiReader(parts...))}, nil
}

func roundTrip(t *testing.T, url string, through link) (string, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("question"))
	require.NoError(t, err)
	response, err := reconnecting{through}.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestARequestIsSentAgainUntilItsAnswerIsWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []string
		body, err := roundTrip(t, "https://api.invalid/", func(request *http.Request) (*http.Response, error) {
			question, _ := io.ReadAll(request.Body)
			switch asked = append(asked, string(question)); len(asked) {
			case 1: // a silent link
				time.Sleep(2 * resendFor)
				return nil, io.ErrClosedPipe
			case 2:
				return answer(strings.NewReader("ans"), iotest.ErrReader(io.ErrClosedPipe))
			}
			return answer(strings.NewReader("answer"))
		})
		require.NoError(t, err)
		assert.Equal(t, "answer", body)
		assert.Equal(t, []string{"question", "question", "question"}, asked)
	})
}

func TestResendingEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := roundTrip(t, "https://api.invalid/", func(*http.Request) (*http.Response, error) { return nil, io.ErrClosedPipe })
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestABrokenWatchLooksEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opened := time.Now()
		body, err := roundTrip(t, "https://api.invalid/?watch=true", func(*http.Request) (*http.Response, error) {
			return answer(strings.NewReader("event"), iotest.ErrReader(io.ErrClosedPipe))
		})
		require.NoError(t, err)
		assert.Equal(t, "event", body)
		assert.Greater(t, time.Since(opened), time.Second)
	})
}
