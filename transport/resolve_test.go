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
Match originalhost ex* exec "test %n = ex1 -a %p = 22 && test $HOME"
	User executed
Match originalhost ex* !exec false user executed
	Port 2400
Match originalhost lo* localuser *,!nobody
	Port 2500
Match originalhost lo* localuser nobody
	User nobody
Match originalhost lo* canonical
	HostName late
Host six
	HostName fd00::1
Match final host *.example.com
	Port 2300
Host *
	User fallback
`)
	d := newDialer(t, Options{})
	for _, alias := range []string{"web-1", "web-3", "web-10", "inner", "outer", "a", "db1", "db2", "DB1", "::1", "ex1", "ex2", "lo", "six"} {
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

// The ssh of Debian 12 is too old to be asked about these.
func TestResolveNewerCriteria(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"Tag shop\nMatch tagged sh*":                "matched",
		"Tag shop\nMatch tagged=depot":              "other",
		"Match tagged shop":                         "other",
		"Match localnetwork 192.0.2.77,127.0.0.0/8": "matched",
		"Match localnetwork 240.0.0.0/8":            "other",
		"Match sessiontype exec":                    "matched",
		"Match sessiontype shell":                   "other",
	} {
		route, err := newDialer(t, Options{}).Resolve(Target{Address: "h", ConfigFile: tempFile(t, config+"\n User matched\nHost *\n User other")})
		require.NoError(t, err)
		require.Equal(t, want, route.User, config)
	}
}

func TestMatchExecRunsOnceAndOnlyIfItMatters(t *testing.T) {
	t.Parallel()
	d, log := newDialer(t, Options{}), tempFile(t, "")
	config := tempFile(t, `Match host a exec "echo %h >>`+log+`"`)
	for _, alias := range []string{"a", "b", "a"} {
		_, err := d.Resolve(Target{Address: alias, ConfigFile: config})
		require.NoError(t, err)
	}
	require.Equal(t, "a\n", read(t, log))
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
		"\nBindAddress 127.0.0.1":               "file:2: BindAddress applies to h and is not supported",
		"ProxyCommand x\nProxyUseFdpass yes":    "file:2: ProxyUseFdpass applies",
		"User a;b\nProxyCommand x %r":           `%r would be "a;b"`,
		"User a;b\nMatch exec \"x %r\"":         "file:2: Match exec: %r would be",
		"Match localnetwork nonsense":           "is not a network",
		"Match user":                            "Match user needs a value",
		"CanonicalizeHostname yes":              "CanonicalizeHostname",
		"Match version 9\n User u":              `"Match version 9" is not supported, and decides whether User`,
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
		"Match version 9\n ForwardX11 yes":      "",
		"Match host x version 9\n User u":       "",
		"User u\nMatch version 9\n User v":      "",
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
