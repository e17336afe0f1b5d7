package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/clock"
)

const (
	// resendFor bounds the resending of one request. The engine's retry takes over from there.
	resendFor = 20 * time.Second
	// shortestWatch is the least that a watch must last: client-go takes one that ends sooner for a failure, and backs
	// off for up to a minute.
	shortestWatch = 1100 * time.Millisecond
)

// reconnecting is a RoundTripper that resends a request after a lost connection, on which client-go and Helm would give
// up. Our writes must therefore be safe to repeat.
type reconnecting struct{ next http.RoundTripper }

func (r reconnecting) RoundTrip(request *http.Request) (*http.Response, error) {
	var deadline time.Time
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		response, err := r.send(request)
		if deadline.IsZero() { // from the first failure: a silent link takes longer than this to notice
			deadline = time.Now().Add(resendFor)
		}
		if err == nil || errors.As(err, new(*tls.CertificateVerificationError)) || time.Now().After(deadline) {
			return response, err
		}
		request = rewindRequest(request)
		if request == nil || clock.Sleep(request.Context(), pause/2+rand.N(pause/2)) != nil {
			return nil, err
		}
	}
}

// send makes one attempt. Except for a watch, it reads the whole body, so that a connection lost midway is retried too.
func (r reconnecting) send(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if request.URL.Query().Get("watch") == "true" {
		response.Body = &watchBody{ReadCloser: response.Body, ctx: request.Context(), opened: time.Now()}
		return response, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

// rewindRequest returns the request with a fresh body, or nil if the body cannot be read again.
func rewindRequest(request *http.Request) *http.Request {
	if request.Body == nil || request.Body == http.NoBody {
		return request
	}
	if request.GetBody == nil {
		return nil
	}
	body, err := request.GetBody()
	if err != nil {
		return nil
	}
	again := request.Clone(request.Context())
	again.Body = body
	return again
}

// watchBody makes a broken watch look like one that the server ended, which
// client-go resumes at once from the last event.
type watchBody struct {
	io.ReadCloser
	ctx    context.Context
	opened time.Time
}

func (w *watchBody) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if err != nil && w.ctx.Err() == nil {
		_ = clock.Sleep(w.ctx, shortestWatch-time.Since(w.opened))
		err = io.EOF
	}
	return n, err
}
