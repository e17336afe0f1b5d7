package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// maxListing bounds a checksum file or a Helm index, which are read into memory.
const maxListing = 32 << 20

func newClient() *http.Client {
	return &http.Client{Transport: watchdog{&http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		IdleConnTimeout: stallTimeout,
		// Without pings, a retry would reuse the very connection that stalled.
		HTTP2: &http.HTTP2Config{SendPingTimeout: stallTimeout / 2, PingTimeout: stallTimeout / 2},
	}, stallTimeout}}
}

// open returns the body at address. Callers add the address to its errors.
func (u *Upstream) open(ctx context.Context, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	// Else net/http would unzip a .tgz that a server labels as gzip-encoded.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := u.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // After a redirect, its address is a long signed one.
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response.Body, nil
}

type statusError int

func (code statusError) Error() string {
	return fmt.Sprintf("the server answered %d %s", int(code), http.StatusText(int(code)))
}

// read returns the small file at address.
func (u *Upstream) read(ctx context.Context, address string) ([]byte, error) {
	body, err := u.open(ctx, address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	defer body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, body, maxListing))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", address, err)
	}
	return data, nil
}

// save stores the file at address in the cache, if its SHA-256 is sum.
func (u *Upstream) save(ctx context.Context, ref Ref, name, address, sum string) (File, error) {
	body, err := u.open(ctx, address)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", address, err)
	}
	defer body.Close()
	file, err := store(u.cache.dir, ref, name, func(w io.Writer) error {
		got, err := digest(copyFrom(io.TeeReader(body, w)))
		if err == nil && got.SHA256 != sum {
			return fmt.Errorf("checksum mismatch: got SHA-256 %s, upstream publishes %s", got.SHA256, sum)
		}
		return err
	})
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", address, err)
	}
	return file, nil
}
