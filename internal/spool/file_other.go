//go:build !windows

package spool

import "os"

// createUnnamed makes a file of mode 0600, and removes its name before anything is written.
func createUnnamed(folder string) (*os.File, error) {
	file, err := os.CreateTemp(folder, "yurtfleet-output-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close() // it is empty
		return nil, err
	}
	return file, nil
}
