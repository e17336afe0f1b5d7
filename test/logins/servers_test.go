//go:build linux

package logins

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// servers are the ways in which hosts differ before root comes into it.
func servers() map[string]func(*world) {
	with := func(opts ...sshd.Option) func(*world) { return func(w *world) { w.serve(opts...) } }
	shell := func(name, sudoers string) func(*world) {
		return with(sshd.WithAccount(sshd.Account{Shell: name, Sudoers: sudoers + sudoFree}))
	}
	return map[string]func(*world){
		"bash":                   shell("bash", ""),
		"zsh":                    shell("zsh", ""),
		"fish":                   shell("fish", ""),
		"tcsh":                   shell("tcsh", ""),
		"fish, requiretty":       shell("fish", "Defaults requiretty\n"),
		"tcsh, requiretty":       shell("tcsh", "Defaults requiretty\n"),
		"no SFTP":                with(sshd.NoSFTP()),
		"one session at a time":  with(sshd.Config("MaxSessions 1")),
		"no forwarding, no pty":  with(sshd.Config("DisableForwarding yes", "PermitTTY no")),
		"few algorithms":         with(sshd.Config("Ciphers aes256-ctr", "MACs hmac-sha2-512", "KexAlgorithms diffie-hellman-group16-sha512")),
		"frequent key exchanges": with(sshd.Config("RekeyLimit 256K")),
		"dropbear":               with(sshd.Dropbear(), sshd.WithAccount(sshd.Account{Sudoers: sudoFree})),
		"BusyBox":                func(w *world) { w.serve(sshd.BusyBox(w.t, "sudo")) },
		"dropbear, BusyBox and doas with a password": func(w *world) {
			w.serve(sshd.Dropbear(), sshd.BusyBox(w.t, "doas"), sshd.WithAccount(sshd.Account{Doas: "permit tester"}))
			w.inventory["sudoPassword"] = sshd.Password
		},
		"banner and noisy rc file": func(w *world) {
			w.serve(sshd.Config("Banner "+w.write("banner", "Keep out!\n")), sshd.WithAccount(sshd.Account{Shell: "zsh", Sudoers: sudoFree}))
			const noise = "printf 'Welcome!'; echo 'warning: cannot change locale' >&2\n"
			require.NoError(w.t, os.WriteFile(filepath.Join(w.box.Home, ".zshenv"), []byte(noise), 0o644))
		},
		"forced wrapper": with(sshd.Config(`ForceCommand echo audited; sh -c "$SSH_ORIGINAL_COMMAND"; echo bye >&2`)),
	}
}

// waysToRoot are sudo and doas, however they are hardened.
func waysToRoot() map[string]func(*world) {
	account := func(a sshd.Account, password string, opts ...sshd.Option) func(*world) {
		return func(w *world) {
			w.serve(append(opts, sshd.WithAccount(a))...)
			if password != "" {
				w.inventory["sudoPassword"] = password
			}
		}
	}
	sudo := func(defaults string) func(*world) {
		return account(sshd.Account{Sudoers: "Defaults " + defaults + "\n" + sudoPassword}, sshd.Password)
	}
	return map[string]func(*world){
		"root itself":                 func(w *world) { account(sshd.Account{}, "")(w); w.configure("User root") },
		"sudo, needless password":     account(sshd.Account{Sudoers: sudoFree}, "needless"),
		"sudo, password":              sudo("env_reset"),
		"sudo, requiretty":            account(sshd.Account{Sudoers: "Defaults requiretty\n" + sudoFree}, ""),
		"sudo, requiretty, password":  sudo("requiretty"),
		"sudo, use_pty":               sudo("use_pty"),
		"sudo, secure_path and umask": sudo("secure_path=/nowhere, umask=077"),
		"sudo, all at once":           sudo("requiretty, use_pty, lecture=always, passwd_tries=1, timestamp_timeout=0, pwfeedback, log_input, log_output, iolog_dir=/run/io"),
		"noexec /tmp, /run and home":  func(w *world) { w.serve(sshd.NoExec("/tmp", "/run", os.TempDir())) },
		"doas":                        account(sshd.Account{Doas: "permit nopass tester"}, ""),
		"doas, password":              account(sshd.Account{Doas: "permit persist tester as root"}, sshd.Password),
	}
}
