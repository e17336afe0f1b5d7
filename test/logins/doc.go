// Package logins tests that the yurtfleet binary works wherever OpenSSH's ssh
// logs in, and refuses the host keys that ssh refuses.
package logins
