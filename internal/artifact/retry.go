package artifact

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/yurtfleet/yurtfleet/internal/clock"
)

const (
	attempts     = 3
	stallTimeout = 30 * time.Second
)

// progressError marks a failed attempt that still downloaded something. It resets the count of attempts.
type progressError struct{ error }

func (e progressError) Unwrap() error { return e.error }

// retry repeats attempt while its error is transient, with jittered backoff.
func retry(ctx context.Context, initialBackoff time.Duration, attempt func() error) error {
	for n, backoff := 1, initialBackoff; ; n++ {
		err := attempt()
		if !transient(err) {
			return err
		}
		if errors.As(err, new(progressError)) {
			n, backoff = 1, initialBackoff
		}
		if n == attempts {
			return fmt.Errorf("%w (tried %d times)", err, n)
		}
		if clock.Sleep(ctx, backoff+rand.N(backoff)) != nil {
			return err
		}
		backoff *= 2
	}
}

// An allFailedError means that every mirror or login failed. It is transient if any of those failures is.
type allFailedError struct {
	error
	isTransient bool
}

func transient(err error) bool {
	if failed, ok := errors.AsType[allFailedError](err); ok {
		return failed.isTransient
	}
	if code, ok := errors.AsType[statusError](err); ok {
		return transientStatus(int(code))
	}
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return transientStatus(refusal.StatusCode)
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return false
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, ok := errors.AsType[linkError](err)
	return ok
}

func transientStatus(code int) bool {
	return code >= http.StatusInternalServerError || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests
}

// linkError marks a failure of the network, rather than of the disk or the content.
type linkError struct{ error }

func (e linkError) Unwrap() error { return e.error }

// stallTransport ends a request that stays silent for too long. A deadline for the whole
// download would fail slow links that work.
type stallTransport struct {
	next    http.RoundTripper
	timeout time.Duration
}

func (w stallTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel, timeout: w.timeout}
	body.timer = time.AfterFunc(w.timeout, func() { cancel(fmt.Errorf("stalled: nothing arrived for %s", w.timeout)) })
	defer body.timer.Stop()
	response, err := w.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		defer cancel(nil)
		return nil, body.wrapError(err)
	}
	body.next, response.Body = response.Body, body
	return response, nil
}

type watchedBody struct {
	next    io.ReadCloser
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.timeout)
	defer b.timer.Stop()
	n, err := b.next.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.wrapError(err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.next.Close()
}

func (b *watchedBody) wrapError(err error) error {
	if cause := context.Cause(b.ctx); cause != nil {
		err = cause
	}
	return linkError{err}
}
