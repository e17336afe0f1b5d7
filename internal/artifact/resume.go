package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
)

var errMismatch = errors.New("checksum mismatch")

// save stores the file at address in the cache, if its SHA-256 is sum.
func (u *Upstream) save(ctx context.Context, ref Ref, name, address, sum string) (File, error) {
	path, err := u.download(ctx, u.client, ref, u.mirrored(address), sum)
	if err != nil {
		return File{}, err
	}
	return store(u.cache.dir, ref, name, copyOf(path))
}

// download fetches address into ref's downloads folder, checks that its SHA-256 is sum, and returns its path. It
// resumes what an earlier attempt or run left.
func (u *Upstream) download(ctx context.Context, client *http.Client, ref Ref, address, sum string) (path string, err error) {
	path = filepath.Join(u.cache.downloads(ref), sum)
	have, _ := digest(copyOf(path)) // usually there is no such file
	if have.SHA256 == sum {
		return path, nil
	}
	resumed, err := fetchRest(ctx, client, address, path, have.Size, sum)
	if (resumed && errors.Is(err, errMismatch)) || errors.Is(err, statusError(http.StatusRequestedRangeNotSatisfiable)) {
		_, err = fetchRest(ctx, client, address, path, 0, sum) // the partial file was wrong: start again
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", address, err)
	}
	return path, nil
}

// fetchRest downloads what follows the first have bytes of path, or the whole file if the server cannot resume.
func fetchRest(ctx context.Context, client *http.Client, address, path string, have int64, sum string) (resumed bool, err error) {
	response, err := get(ctx, client, address, have)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	flag := os.O_TRUNC
	resumed = response.StatusCode == http.StatusPartialContent
	if resumed {
		flag = os.O_APPEND
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return false, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return false, err
	}
	written, err := io.Copy(file, response.Body)
	if err := errors.Join(err, file.Close()); err != nil {
		if resumed && written > 0 {
			return resumed, progressError{err}
		}
		return resumed, err
	}
	got, err := digest(copyOf(path))
	if err == nil && got.SHA256 != sum {
		err = fmt.Errorf("%w: got SHA-256 %s, upstream publishes %s", errMismatch, got.SHA256, sum)
	}
	return resumed, err
}
