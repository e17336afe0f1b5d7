//go:build !unix

package transport

func openFileLimit() int { return noFileLimit }
