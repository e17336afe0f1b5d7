package artifact

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// maxListing bounds a checksum file or a Helm index, which are read into memory.
const maxListing = 32 << 20

func newClient(trust *tls.Config) *http.Client {
	return &http.Client{Transport: stallTransport{&http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		IdleConnTimeout: stallTimeout,
		TLSClientConfig: trust, ForceAttemptHTTP2: true,
		// Without pings, a retry would reuse the very connection that stalled.
		HTTP2: &http.HTTP2Config{SendPingTimeout: stallTimeout / 2, PingTimeout: stallTimeout / 2},
	}, stallTimeout}}
}

// mirrored returns address on its host's mirror, or unchanged if there is none.
func (u *Upstream) mirrored(address string) string {
	if parsed, err := url.Parse(address); err == nil && u.Mirrors[parsed.Host] != "" {
		return u.Mirrors[parsed.Host] + parsed.RequestURI()
	}
	return address
}

// get requests address from offset on. Unless the status is 206, the body is the whole file. Callers add the address to
// its errors.
func get(ctx context.Context, client *http.Client, address string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// Else net/http would unzip a .tgz that a server labels as gzip-encoded.
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // After a redirect, its address is a long signed one.
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK && (offset == 0 || response.StatusCode != http.StatusPartialContent) {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response, nil
}

type statusError int

func (code statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(code), http.StatusText(int(code)))
}

// read returns the small file at address.
func (u *Upstream) read(ctx context.Context, address string) ([]byte, error) {
	address = u.mirrored(address)
	response, err := get(ctx, u.client, address, 0)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxListing))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return data, nil
}
