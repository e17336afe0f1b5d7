//go:build linux

package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/damage"
)

const journalPath = "/var/lib/yurtfleet/journal"

type journalFormat string

const (
	sealed    journalFormat = "format 2"
	formatOne journalFormat = "format 1"
)

// convertJournal makes the host's journal one of that format. The function that it returns brings back the one from before.
func (l *lab) convertJournal(t *testing.T, host string, format journalFormat) (restore func()) {
	t.Helper()
	l.sh(t, host, "cd /var/lib/yurtfleet; mkdir /var/tmp/whole; cp -a journal* saved /var/tmp/whole")
	if format == formatOne {
		l.sh(t, host, `cd /var/lib/yurtfleet; rm -f journal.copy; sed -i -E '1s/2/1/; /^mark\t(transaction|cluster-name|digest [^\t]*)\t/d' journal`)
	}
	return func() {
		l.sh(t, host, "cd /var/lib/yurtfleet; rm -rf journal* saved; mv /var/tmp/whole/* .; rmdir /var/tmp/whole")
	}
}

func (l *lab) writeJournal(t *testing.T, host, text string) {
	t.Helper()
	write := l.console(t, host, "cat >"+journalPath)
	write.Stdin = strings.NewReader(text)
	succeed(t, write)
}

// possessions lists what a host has that no journal may cost it. What apply restarts or writes anew is still there.
func (l *lab) possessions(t *testing.T, host string) []string {
	t.Helper()
	return strings.Split(l.sh(t, host, `
		find /etc /opt /srv /home /usr/local /var/lib/yurtfleet/kept -path /etc/kubernetes/cache -prune -o -print
		find /var/lib/kubelet /var/lib/containerd /var/log -maxdepth 1
		stat -c '%n %i' /etc/kubernetes/pki/ca.* /var/lib/kubelet/pki; [ ! -d /var/lib/etcd ] || stat -c '%n %i' /var/lib/etcd/member
		ctr -n k8s.io images list -q; ip -o link | cut -d : -f 2 | grep -v veth; systemctl is-active kubelet containerd`), "\n")
}

func checkDamageSample(t *testing.T, l *lab) {
	for _, format := range []journalFormat{sealed, formatOne} {
		t.Run(string(format), func(t *testing.T) {
			for _, host := range []string{"master-1", "edge-1"} {
				checkDamage(t, l, host, format, 70)
			}
		})
	}
	l.run(t, 0, "plan", "--exit-code")
}

// checkDamage takes a journal that has lost its last line, one that is cut inside that, and then every so many of the seeded cases.
func checkDamage(t *testing.T, l *lab, host string, format journalFormat, every int) {
	had := l.possessions(t, host)
	restore := l.convertJournal(t, host, format)
	whole := l.sh(t, host, "cat "+journalPath) + "\n"
	restore()
	cases := []damage.Case{{Name: "no commit", Text: strings.TrimSuffix(whole, "commit\n")}, {Name: "cut in mid-line", Text: whole[:len(whole)-12]}}
	for some := range slices.Chunk(damage.AtEachLine(whole, 1), every) {
		cases = append(cases, some[0])
	}
	outcomes := map[string]int{}
	for i, c := range cases {
		restore := l.convertJournal(t, host, format)
		l.writeJournal(t, host, c.Text)
		output, _ := l.yurtfleet(t, "-o", "json", "apply", "--host", host).Output() // either outcome may be right
		applied := parseRun(t, string(output))
		result := applied.host(host)
		refused := strings.Contains(result.Error, journalPath+" is damaged")
		switch {
		case format == sealed:
			require.Equal(t, "changed", result.Result, "%s: %s", c.Name, output)
			require.Equal(t, whole, l.sh(t, host, "cat "+journalPath)+"\n", "%s: it is repaired from its copy", c.Name)
			outcomes["repaired"]++
		case refused:
			require.Contains(t, result.Error, "hint: take the host out with", c.Name)
			if host != "master-1" { // whose reset would be refused for the nodes that it strands
				output, _ = l.yurtfleet(t, "-o", "json", "reset", "--host", host, "--yes").Output()
				require.Contains(t, parseRun(t, string(output)).host(host).Error, "is damaged", c.Name)
			}
			outcomes["refused"]++
		default:
			require.GreaterOrEqual(t, i, 2, "%s is not recognised: %s", c.Name, output)
			outcomes["unnoticed, and apply "+result.Result]++
		}
		now := l.possessions(t, host)
		require.Empty(t, slices.DeleteFunc(slices.Clone(had), func(thing string) bool { return slices.Contains(now, thing) }), "%s: %s", c.Name, output)
		restore()
	}
	t.Logf("%s, %s: %d cases: %v", host, format, len(cases), outcomes)
}

// cutJournal leaves a journal of format 1 that ends with the first match.
func (l *lab) cutJournal(t *testing.T, host, pattern string) {
	l.convertJournal(t, host, formatOne)
	whole := l.sh(t, host, "rm -r /var/tmp/whole; cat "+journalPath)
	l.writeJournal(t, host, whole[:regexp.MustCompile(pattern).FindStringIndex(whole)[1]])
}

// checkWorkersWayOut follows the hint for edge-1, which has a volume of the user's mounted.
func checkWorkersWayOut(t *testing.T, l *lab, cutAfter string) {
	l.sh(t, "edge-1", "mkdir -p /srv/data /var/lib/kubelet/volume; echo precious >/srv/data/file; mount --bind /srv/data /var/lib/kubelet/volume")
	l.cutJournal(t, "edge-1", cutAfter)
	assert.Contains(t, l.run(t, 1, "status").host("edge-1").Error, "yurtfleet reset --host edge-1 --wipe-foreign")
	l.run(t, 0, "reset", "--host", "edge-1", "--wipe-foreign", "--yes")
	assert.NotContains(t, l.nodes(t), "edge-1")
	assert.Equal(t, "precious", l.sh(t, "edge-1", `cat /srv/data/file; test ! -e /etc/kubernetes/kubelet.conf -a ! -e /var/lib/yurtfleet
		pgrep -l 'kube|containerd|yurthub' || true; systemctl list-units --no-legend 'yurtfleet-*.service'; iptables-save | grep YURTFLEET || true`))
	l.run(t, 0, "apply")
}

// checkMastersWayOut follows the hint for the only master.
func checkMastersWayOut(t *testing.T, l *lab, cutAfter string) {
	l.kubectl(t, "create secret generic before --from-literal key=precious")
	l.cutJournal(t, "master-1", cutAfter)
	assert.Contains(t, l.run(t, 1, "plan").host("master-1").Error, "yurtfleet backup FILE; and then: yurtfleet restore FILE")
	backup := filepath.Join(l.dir, "rescue.tar")
	l.run(t, 0, "backup", backup)
	l.run(t, 0, "restore", backup, "--yes")
	assert.Equal(t, "precious", l.kubectl(t, "get secret before -o jsonpath={.data.key} | base64 -d"))
	l.requireNodes(t, "master-1", "edge-1")
}
