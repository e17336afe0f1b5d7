//go:build unix

package transport

import "syscall"

// openFileLimit returns this process's limit on open files, which Go has already raised as far as it may.
func openFileLimit() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil || limit.Cur > noFileLimit {
		return noFileLimit
	}
	return int(limit.Cur)
}
