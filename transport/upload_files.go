package transport

import (
	"os"
	"sync"
)

// openFiles lets all uploads of a file share one descriptor, so that those count by the file and not by the host.
type openFiles struct {
	mu    sync.Mutex
	files map[fileKey]*openFile
}

// A fileKey has the digest too, as a path may get a new file while the old one is on its way.
type fileKey struct{ path, sum string }

// An openFile is only for ReadAt.
type openFile struct {
	*os.File
	key   fileKey
	size  int64
	users int
}

func (o *openFiles) open(path, sum string) (*openFile, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := fileKey{path, sum}
	if o.files[key] == nil {
		file, size, err := openRegular(path)
		if err != nil {
			return nil, err
		}
		if o.files == nil {
			o.files = map[fileKey]*openFile{}
		}
		o.files[key] = &openFile{File: file, key: key, size: size}
	}
	o.files[key].users++
	return o.files[key], nil
}

func (o *openFiles) close(file *openFile) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if file.users--; file.users == 0 {
		delete(o.files, file.key)
		_ = file.Close() // it was only read
	}
}
