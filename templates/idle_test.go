//go:build linux

package templates_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/templates"
)

// countProcesses runs a script, and prints how many processes that took. The namespace numbers them in turn.
const countProcesses = `count_processes() {
	read -r _ _ _ _ before </proc/loadavg
	eval "$1"
	read -r _ _ _ _ after </proc/loadavg
	echo $((after - before))
}`

// runAlone runs a loop's script with a network and process ids of its own.
func runAlone(t *testing.T, shell []string, path, script string) string {
	t.Helper()
	alone := []string{need(t, "unshare"), "--net", "--pid", "--fork", "--mount-proc"}
	if os.Getuid() != 0 || exec.CommandContext(t.Context(), alone[0], append(alone[1:], "true")...).Run() != nil {
		t.Skip("needs root and namespaces")
	}
	library := templates.Render("units/yurtfleet-idle.sh", nil) + templates.Render("units/yurtfleet-filter.sh", nil)
	dir := t.TempDir()
	file := filepath.Join(dir, "loop.sh")
	require.NoError(t, os.WriteFile(file, []byte(library+countProcesses+"\n"+script), 0o600))
	command := exec.CommandContext(t.Context(), alone[0], slices.Concat(alone[1:], shell, []string{file})...)
	command.Dir, command.Env = dir, []string{"PATH=" + path, "XTABLES_LOCKFILE=lock"}
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	if string(output) == "unsupported\n" {
		t.Skip("needs a kernel with that packet filter, which no package provides")
	}
	return strings.Join(strings.Fields(string(output)), " ")
}

// pathOf returns a folder with only these programs. NAME=PROGRAM gives one another name.
func pathOf(t *testing.T, programs ...string) string {
	bin := t.TempDir()
	for _, program := range programs {
		name, other, _ := strings.Cut(program, "=")
		require.NoError(t, os.Symlink(need(t, cmp.Or(other, name)), filepath.Join(bin, name)))
	}
	return bin
}

func TestIdling(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	const story = `begin_idling
		pause 3
		printf ' one\n\\two' >file
		network_changed=false
		count_processes 'pause 1; read_file missing; missing=$text; read_file file'
		[ "$missing$text" = " one$newline\\two" ] || echo misread
		echo $network_changed
		ip address add 192.0.2.1/32 dev lo
		pause 3
		echo $network_changed`
	for name, c := range map[string]struct {
		shell    []string
		programs []string
		want     string
	}{
		"dash hands over to bash": {[]string{"dash"}, []string{"bash"}, "0 false true"},
		"bash":                    {[]string{"bash", "--posix"}, nil, "0 false true"},
		"BusyBox":                 {[]string{"busybox", "sh"}, nil, "0 false true"},
		"dash alone has to poll":  {[]string{"dash"}, nil, "1 true true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.shell[0] = need(t, c.shell[0])
			// By its path, as BusyBox would take its own.
			ip := "ip() { " + need(t, "ip") + ` "$@"; }` + "\n"
			assert.Equal(t, c.want, runAlone(t, c.shell, pathOf(t, append(c.programs, "mktemp", "mkfifo", "rm", "sleep")...), ip+story))
		})
	}
	t.Run("an ip that cannot monitor", func(t *testing.T) {
		t.Parallel()
		const story = "begin_idling; pause 3; network_changed=false; pause 4; echo $network_changed"
		assert.Equal(t, "true", runAlone(t, []string{need(t, "bash")}, pathOf(t, "mktemp", "mkfifo", "rm", "sleep", "ip=busybox"), story))
	})
}

func TestOneProcessChecksAllRules(t *testing.T) {
	const story = `keep() {
			begin_finding
			put_rules mangle INPUT YURTFLEET-A 'tcp dport 1 drop' '-p tcp --dport 1 -j DROP'
			put_rules filter OUTPUT YURTFLEET-B 'tcp dport 2 drop' '-p tcp --dport 2 -j DROP'
		}
		look() { rules_are_intact && echo intact || echo missing; }
		keep 2>/dev/null || { echo unsupported; exit; }
		look
		keep
		count_processes look
		for loss in %s; do eval "$loss"; look; keep; keep; look; done`
	eachFilter(t, func(t *testing.T, filter string, programs []string) {
		losses := "'iptables -t mangle -F' 'iptables -D OUTPUT 1' 'iptables -F; iptables -X'"
		if filter == "nft" {
			losses = "'nft delete table YURTFLEET-A' 'nft delete table YURTFLEET-B' 'nft flush ruleset'"
		}
		output := runAlone(t, []string{need(t, "dash")}, pathOf(t, programs...), fmt.Sprintf(story, losses))
		assert.Equal(t, "missing intact 1"+strings.Repeat(" missing intact", 3), output)
	})
}

func TestOnlyTheHubsRecheckIsRefused(t *testing.T) {
	const story = `ip link set lo up
		busybox httpd -p 127.0.0.1:10261
		refuse_recheck 2>/dev/null || { echo unsupported; exit; }
		ask() {
			printf 'GET %s HTTP/1.1\r\nHost: 127.0.0.1:10261\r\nUser-Agent: multiplexer-proxy-till\r\n\r\n' "$1" >request
			case $(busybox nc 127.0.0.1 10261 <request 2>&1) in HTTP*) echo passed ;; *) echo refused ;; esac
		}
		for timestamps in 0 1; do
			echo $timestamps >/proc/sys/net/ipv4/tcp_timestamps
			for list in '/api/v1/services?limit=10000' '/apis/discovery.k8s.io/v1/endpointslices?limit=10000'; do
				ask "$list"
				ask "$list&resourceVersion=7&resourceVersionMatch=NotOlderThan"
				ask "$list&resourceVersion=7&resourceVersionMatch=Exact"
				ask "$list&resourceVersion=9223372036854775807&resourceVersionMatch=Exact"
			done
		done`
	keeper := templates.Render("units/yurtfleet-keeper.sh", struct{ Library, Hold string }{Hold: templates.Render("units/yurtfleet-keeper-hold.sh", nil)})
	eachFilter(t, func(t *testing.T, _ string, programs []string) {
		output := runAlone(t, []string{need(t, "dash")}, pathOf(t, append(programs, "ip", "busybox", "od", "seq")...), keeper+story)
		assert.Equal(t, strings.Repeat("passed passed refused refused ", 4), output+" ")
	})
}

// eachFilter gives a test the programs of a host that has only that one.
func eachFilter(t *testing.T, test func(t *testing.T, filter string, programs []string)) {
	for _, filter := range []string{"iptables-nft", "iptables-legacy", "nft"} {
		programs := []string{"tr", "iptables=" + filter, "iptables-restore=" + filter + "-restore"}
		if filter == "nft" {
			programs = []string{"tr", "nft"}
		}
		t.Run(filter, func(t *testing.T) { test(t, filter, programs) })
	}
}
