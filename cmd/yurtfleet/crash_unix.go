//go:build unix

package main

import "syscall"

// forbidCoreFile keeps the cluster's keys off the disk.
func forbidCoreFile() { _ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) } // a limit can always be lowered
