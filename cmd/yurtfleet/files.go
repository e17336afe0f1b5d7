package main

import (
	"errors"
	"os"
	"time"
)

// outputPath returns the path in args or, without one, a name with the current time.
func outputPath(args []string, prefix, suffix string) (string, error) {
	switch {
	case len(args) == 0:
		return prefix + time.Now().UTC().Format("-20060102-150405") + suffix, nil
	case args[0] == "" || args[0] == "-":
		return "", errors.New("FILE must be the path of a new file")
	}
	return args[0], nil
}

// existingContent returns what writing to path would destroy: nothing if it is missing, a device or a pipe.
func existingContent(path string) ([]byte, error) {
	if info, err := os.Stat(path); errors.Is(err, os.ErrNotExist) || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, nil
	}
	return os.ReadFile(path)
}

func isSameFile(path, other string) bool {
	info, _ := os.Stat(path)
	otherInfo, _ := os.Stat(other)
	return os.SameFile(info, otherInfo)
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}
