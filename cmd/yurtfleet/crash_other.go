//go:build !unix

package main

func forbidCoreFile() {}
