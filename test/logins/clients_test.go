//go:build linux

package logins

import (
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// clients are the ways in which a workstation proves who it is.
func clients() map[string]func(*world) {
	ownKey := func(flags ...string) func(*world) {
		return func(w *world) {
			w.serve()
			w.identity = w.keygen("key", flags...)
			require.NoError(w.t, os.WriteFile(w.box.AuthorizedKeys, []byte(w.read(w.identity+".pub")), 0o644))
		}
	}
	password := func(config ...string) func(*world) {
		return func(w *world) {
			w.serve(sshd.WithAccount(sshd.Account{Sudoers: sudoFree}), sshd.Config(append(config, "UsePAM yes")...))
			w.inventory["password"] = sshd.Password
		}
	}
	return map[string]func(*world){
		"ed25519 key":      ownKey(),
		"ECDSA key":        ownKey("-t", "ecdsa"),
		"RSA key in PEM":   ownKey("-t", "rsa", "-b", "2048", "-m", "PEM"),
		"file, dead agent": func(w *world) { w.serve(); w.configure("IdentityAgent %s/gone\nIdentitiesOnly no", w.dir) },
		"file, agent with other keys": func(w *world) {
			w.serve()
			w.configure("IdentityAgent %s\nIdentitiesOnly no", w.agent(w.keygen("a"), w.keygen("b")))
		},
		"agent": func(w *world) {
			w.serve()
			w.identity, w.env = "none", []string{"SSH_AUTH_SOCK=" + w.agent(w.box.KeyFile)}
			w.configure("IdentityAgent SSH_AUTH_SOCK\nIdentitiesOnly no")
		},
		"encrypted key in the agent": func(w *world) {
			ownKey()(w)
			w.configure("IdentityAgent %s", w.agent(w.identity))
			w.must("ssh-keygen", "-p", "-a", "1", "-N", "sesame", "-f", w.identity)
		},
		"certificate beside the key":     func(w *world) { w.certifyUser() },
		"RSA certificate beside the key": func(w *world) { w.certifyUser("-t", "rsa", "-b", "2048") },
		"CertificateFile": func(w *world) {
			require.NoError(w.t, os.Rename(w.certifyUser(), filepath.Join(w.dir, "for-box")))
			w.configure("CertificateFile %s/missing\nCertificateFile %[1]s/for-%%n", w.dir)
		},
		"certificate in the agent": func(w *world) {
			w.certifyUser()
			w.configure("IdentityAgent %s\nIdentitiesOnly no", w.agent(w.identity))
			w.identity = "none"
		},
		"CertificateFile, key in the agent": func(w *world) {
			moved := filepath.Join(w.dir, "moved")
			require.NoError(w.t, os.Rename(w.certifyUser(), moved))
			w.configure("IdentityAgent %s\nCertificateFile %s", w.agent(w.identity), moved)
			w.identity += ".pub"
		},
		"password":             password("PubkeyAuthentication no", "PasswordAuthentication yes"),
		"keyboard-interactive": password("PubkeyAuthentication no", "KbdInteractiveAuthentication yes"),
		"key, then password":   password("AuthenticationMethods publickey,password", "PasswordAuthentication yes"),
		"Include and Match": func(w *world) {
			w.serve()
			w.identity = "none"
			included := w.write("included", "Match user "+w.box.User+` localuser * exec "test %n = box"`+"\n IdentityFile "+w.box.KeyFile+"\n")
			w.configure("User %s\nInclude %s\nMatch exec false\n User nobody", w.box.User, included)
		},
	}
}

// certifyUser starts a box that takes only certificates, and returns one for the world's identity.
func (w *world) certifyUser(keyFlags ...string) string {
	authority := w.keygen("authority")
	trusted := filepath.Join(w.shared(), "authority.pub")
	require.NoError(w.t, os.WriteFile(trusted, []byte(w.read(authority+".pub")), 0o644))
	w.serve(sshd.Config("TrustedUserCAKeys "+trusted, "AuthorizedKeysFile none"))
	w.identity = w.keygen("key", keyFlags...)
	return w.sign(authority, w.identity, "-n", w.box.User)
}

// shared returns a folder that the box's user may read.
func (w *world) shared() string {
	dir, err := os.MkdirTemp("", "shared")
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(w.t, os.Chmod(dir, 0o755))
	return dir
}
