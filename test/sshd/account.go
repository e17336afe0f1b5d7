package sshd

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

// Password is the password of the user that WithAccount makes.
const Password = `it's "a" $ecret!`

const (
	passwordHash = "$6$yurtfleet$qn2CBGHnFPAUwOXg14uLOzl.8wwFCED4ggq6Xay3oJmfFNtYn/vH65L1k0VQksFP3QpV..9QCzwb9rVxxETnq0"
	accountName  = "tester"
	accountID    = 54321
)

// Account describes a user who exists only for one server.
type Account struct {
	Shell   string // a program's name; the default is sh
	Sudoers string // the whole file, in which the user is "tester"
	Doas    string // the whole of doas.conf
	PAM     string // lines that go before those of every service
}

// WithAccount has an ordinary user log in. It needs root.
func WithAccount(account Account) Option { return func(s *setup) { s.account = &account } }

// Tmpfs mounts a file system that only the server sees on a folder, with mount
// options such as "size=1m". It needs root.
func Tmpfs(dir, options string) Option {
	return func(s *setup) {
		s.mounts = append(s.mounts, shell.Quote("mount", "-t", "tmpfs", "-o", options, "tmpfs", dir))
	}
}

// NoExec forbids running programs from these folders. It needs root.
func NoExec(dirs ...string) Option {
	return func(s *setup) {
		for _, dir := range dirs {
			s.mounts = append(s.mounts, shell.Quote("mount", "--bind", "-o", "noexec", dir, dir))
		}
	}
}

// BusyBox gives the server a PATH with nothing but BusyBox and the named programs. It needs root.
func BusyBox(t testing.TB, programs ...string) Option {
	t.Helper()
	bin := t.TempDir()
	steps := []string{shell.Quote("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", bin), shell.Quote("cp", program(t, "busybox"), bin)}
	for _, name := range programs {
		steps = append(steps, shell.Quote("cp", "-p", program(t, name), bin))
	}
	steps = append(steps, shell.Quote("mount", "--bind", bin, "/usr/bin"), "/usr/bin/busybox --install -s /usr/bin",
		"{ [ -L /bin ] || mount --bind /usr/bin /bin; }")
	return func(s *setup) { s.last = append(s.last, steps...) }
}

// namespace returns the words that start a command in a private mount
// namespace, or none if the server can do without.
func (s *Server) namespace(t testing.TB, set *setup) []string {
	t.Helper()
	// As root, sshd insists on this folder, which its service would make.
	if _, err := os.Stat("/run/sshd"); err == nil || os.Getuid() != 0 {
		if set.account == nil && len(set.mounts)+len(set.last) == 0 {
			return nil
		}
	}
	if os.Getuid() != 0 {
		t.Skip("needs root, to give sshd users or mounts of its own")
	}
	unshare := program(t, "unshare")
	if out, err := exec.CommandContext(t.Context(), unshare, "--mount", "true").CombinedOutput(); err != nil {
		t.Skipf("needs a mount namespace: %s", out)
	}
	steps := append([]string{"mount -t tmpfs -o mode=755 tmpfs /run", "mkdir /run/sshd"}, set.mounts...)
	if set.account != nil {
		steps = append(steps, s.addAccount(t, *set.account)...)
	}
	steps = append(steps, set.last...)
	return []string{unshare, "--mount", "--propagation", "private", "sh", "-c", strings.Join(append(steps, `exec "$@"`), " && "), "sh"}
}

// addAccount returns the mounts that lay the account's files over the real ones.
func (s *Server) addAccount(t testing.TB, account Account) []string {
	t.Helper()
	s.User = accountName
	require.NoError(t, os.Chown(s.Home, accountID, accountID))
	passwd := fmt.Sprintf("root:x:0:0::%[3]s:/bin/sh\nsshd:x:74:74::/run/sshd:/bin/false\n%[1]s:x:%[2]d:%[2]d::%[3]s:%[4]s\n",
		accountName, accountID, s.Home, program(t, cmp.Or(account.Shell, "sh")))
	const pam = "auth required pam_unix.so nodelay\naccount required pam_unix.so\nsession required pam_permit.so\n"
	s.write(t, "etc/pam.d/other", account.PAM+"\n"+pam, 0o644)
	s.write(t, "etc/passwd", passwd, 0o644)
	s.write(t, "etc/shadow", "root:*:20000::::::\n"+accountName+":"+passwordHash+":20000::::::\n", 0o600)
	names := []string{"pam.d", "passwd", "shadow"}
	if account.Sudoers != "" {
		program(t, "sudo")
	}
	if _, err := os.Stat("/etc/sudoers"); err == nil {
		s.write(t, "etc/sudoers", "Defaults !fqdn, !syslog, lecture=never, !mail_no_user\n"+account.Sudoers+"\n", 0o440)
		names = append(names, "sudoers")
	}
	var mounts []string
	if account.Doas != "" {
		program(t, "doas")
		s.write(t, "more/doas.conf", account.Doas+"\n", 0o400)
		// A bind mount cannot add a file.
		mounts = append(mounts, shell.Quote("mount", "-t", "overlay", "-o", "lowerdir="+s.dir+"/more:/etc", "overlay", "/etc"))
	}
	// Where logins with a terminal are recorded, and sudo's lectures.
	for _, dir := range []string{"/var/log", "/var/lib/sudo"} {
		if _, err := os.Stat(dir); err == nil {
			mounts = append(mounts, shell.Quote("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", dir))
		}
	}
	for _, name := range names {
		mounts = append(mounts, shell.Quote("mount", "--bind", s.dir+"/etc/"+name, "/etc/"+name))
	}
	return mounts
}
