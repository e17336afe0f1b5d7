package transport

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestResolveAgreesWithSSH(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("ssh"); err != nil {
		t.Skip("needs ssh, which is not installed")
	}
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a.conf"), "Port 2001\nHost inner\n User inner\nHost never\n")
	write(t, filepath.Join(dir, ".hidden.conf"), "Port 9\n")
	config := tempFile(t, `
Host web-? !web-3
	HostName=%h.Example.com # a comment
	User "two words"
Host inner outer
	Include `+dir+`/*.conf
	User after
Host [ab]
	Port 7
host db*
	PORT = 2200
	hostname 10.0.0.5
Match host 10.0.0.* !originalhost db2
	User matched
Match final host *.example.com
	Port 2300
Host *
	User fallback
`)
	d := newDialer(t, Options{})
	for _, alias := range []string{"web-1", "web-3", "web-10", "inner", "outer", "a", "db1", "db2", "DB1", "::1"} {
		out, err := exec.CommandContext(t.Context(), "ssh", "-G", "-F", config, alias).Output()
		require.NoError(t, err)
		want := map[string]string{}
		for line := range strings.SplitSeq(string(out), "\n") {
			key, value, _ := strings.Cut(line, " ")
			want[key] = value
		}
		route, err := d.Resolve(Target{Address: alias, ConfigFile: config})
		require.NoError(t, err)
		require.Equal(t, []string{want["hostname"], want["port"], want["user"]}, []string{route.Host, strconv.Itoa(route.Port), route.User}, alias)
	}
}

func TestResolveJumps(t *testing.T) {
	t.Parallel()
	config := tempFile(t, "Host till\n ProxyJump gw\nHost gw\n HostName gw.example\n ProxyJump admin@outer:2222\nHost *\n User u\n")
	d := newDialer(t, Options{})
	for jump, want := range map[string]string{
		"":                     "admin@outer:2222,u@gw.example:22",
		"none":                 "",
		"a,gw":                 "u@a:22,u@gw.example:22",
		"ssh://me@x@[::1]:200": "me@x@[::1]:200",
	} {
		route, err := d.Resolve(Target{Address: "till", Port: 5, User: "me", Jump: jump, ConfigFile: config})
		require.NoError(t, err)
		require.Equal(t, Route{Host: "till", Port: 5, User: "me", Jump: want}, route)
	}
}

func TestResolveExpandsPaths(t *testing.T) {
	t.Setenv("KEYS", "/keys")
	d := newDialer(t, Options{})
	write(t, filepath.Join(d.local.home, ".ssh/config"), "Include more\r\nIdentityFile ${KEYS}/%n%%\r\n")
	write(t, filepath.Join(d.local.home, ".ssh/more"), "HostName real\nIdentityFile ~/%r@%h:%p\nUserKnownHostsFile %d/a ~/b\n")
	write(t, filepath.Join(d.local.systemDir, "ssh_config"), "HostName other\nUser system\nGlobalKnownHostsFile none\n")
	e, err := d.resolve(Target{Address: "alias"})
	require.NoError(t, err)
	require.Equal(t, []string{d.local.home + "/system@real:22", "/keys/alias%"}, e.credentials.files)
	require.Equal(t, []string{d.local.home + "/a", d.local.home + "/b"}, e.trust.files)
}

func TestResolveNamesWhatItCannotDo(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"\nProxyCommand nc %h %p":               "file:2: ProxyCommand applies to h and is not supported",
		"CertificateFile cert":                  "CertificateFile",
		"CanonicalizeHostname yes":              "CanonicalizeHostname",
		"Match exec true\n User u":              `"Match exec true" is not supported, and decides whether User`,
		"Port ssh!":                             `file:1: "ssh!" is not a valid port`,
		"User":                                  "file:1: User needs a value",
		`User "u`:                               "quote is not closed",
		"IdentityFile %z":                       "token %z",
		"ProxyJump gw":                          "form a loop",
		"Host h\n ProxyJump a,":                 "not a valid jump host",
		"HostName a,b":                          "not a valid host name",
		"Host other\n ProxyCommand nc":          "",
		"Host h\n ProxyJump g\n ProxyCommand x": "",
		"ProxyCommand none":                     "",
		"Match exec true\n ForwardX11 yes":      "",
		"Match host x exec true\n User u":       "",
		"User u\nMatch exec true\n User v":      "",
	} {
		_, err := newDialer(t, Options{}).Resolve(Target{Address: "h", ConfigFile: tempFile(t, config)})
		if want == "" {
			require.NoError(t, err, config)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
	d := newDialer(t, Options{})
	_, err := d.Resolve(Target{Address: "h", ConfigFile: filepath.Join(t.TempDir(), "missing")})
	require.ErrorContains(t, err, "read ssh_config")
	write(t, filepath.Join(d.local.home, ".ssh/config"), "Include config")
	_, err = d.Resolve(Target{Address: "h"})
	require.ErrorContains(t, err, "nested too deeply")
}

func BenchmarkResolve(b *testing.B) {
	d := NewDialer(Options{})
	defer d.Close()
	var lines []directive
	for i := range 5000 {
		lines = append(lines, directive{keyword: "host", args: []string{"till-" + strconv.Itoa(i)}}, directive{keyword: "user", args: []string{"u"}})
	}
	d.configs.values = map[string][]directive{"big": lines}
	for b.Loop() {
		_, err := d.Resolve(Target{Address: "till-4999", ConfigFile: "big"})
		require.NoError(b, err)
	}
}
