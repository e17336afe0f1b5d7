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

// checkDamage takes every so many of the seeded cases, on master-1 and on edge-1.
func checkDamage(t *testing.T, l *lab, every int) {
	t.Run(string(sealed), func(t *testing.T) { checkRepairs(t, l, every) })
	t.Run(string(formatOne), func(t *testing.T) {
		checkRefusalsOf(t, l, "master-1", every)
		checkRefusalsOf(t, l, "edge-1", every)
	})
	l.run(t, 0, "plan", "--exit-code")
}

// damageOf starts with a journal that has lost its last line, and one that is cut in mid-line.
func damageOf(whole string, every int) []damage.Case {
	cases := []damage.Case{{Name: "no commit", Text: strings.TrimSuffix(whole, "commit\n")}, {Name: "cut in mid-line", Text: whole[:len(whole)-12]}}
	for some := range slices.Chunk(damage.AtEachLine(whole, 1), every) {
		cases = append(cases, some[0])
	}
	return cases
}

func (l *lab) journal(t *testing.T, host string) string {
	return l.sh(t, host, "cat "+journalPath) + "\n"
}

func (l *lab) requirePossessions(t *testing.T, host string, had []string, after string) {
	t.Helper()
	now := l.possessions(t, host)
	require.Empty(t, slices.DeleteFunc(slices.Clone(had), func(thing string) bool { return slices.Contains(now, thing) }), "%s, %s", host, after)
}

// checkRepairs damages both hosts for each run.
func checkRepairs(t *testing.T, l *lab, every int) {
	hosts := []string{"master-1", "edge-1"}
	whole, had, cases := map[string]string{}, map[string][]string{}, map[string][]damage.Case{}
	for _, host := range hosts {
		whole[host], had[host] = l.journal(t, host), l.possessions(t, host)
		cases[host] = damageOf(whole[host], every)
	}
	for i := range max(len(cases["master-1"]), len(cases["edge-1"])) {
		caseOf := func(host string) damage.Case { return cases[host][i%len(cases[host])] }
		for _, host := range hosts {
			l.writeJournal(t, host, caseOf(host).Text)
		}
		succeed(t, l.yurtfleet(t, "apply"))
		for _, host := range hosts {
			require.Equal(t, whole[host], l.journal(t, host), "%s, %s", host, caseOf(host).Name)
			l.requirePossessions(t, host, had[host], caseOf(host).Name)
		}
	}
	t.Logf("repaired %d of the master's and %d of the worker's", len(cases["master-1"]), len(cases["edge-1"]))
}

// checkRefusalsOf has journals without a copy. One that still makes sense may be accepted, but none may cost the host anything.
func checkRefusalsOf(t *testing.T, l *lab, host string, every int) {
	had := l.possessions(t, host)
	restore := l.convertJournal(t, host, formatOne)
	cases := damageOf(l.journal(t, host), every)
	restore()
	outcomes := map[string]int{}
	for _, c := range cases {
		restore := l.convertJournal(t, host, formatOne)
		l.writeJournal(t, host, c.Text)
		applied := l.applyOnceTheAPIAnswers(t, host)
		if result := applied.host(host); strings.Contains(result.Error, journalPath+" is damaged") {
			require.Contains(t, result.Error, "hint: take the host out with", c.Name)
			if host != "master-1" { // whose reset would be refused for the nodes that it strands
				output, _ := l.yurtfleet(t, "-o", "json", "reset", "--host", host, "--yes").Output() // it is to fail
				require.Contains(t, parseRun(t, string(output)).host(host).Error, "is damaged", c.Name)
			}
			outcomes["refused"]++
		} else {
			require.NotRegexp(t, "cut|no commit", c.Name, "it is not recognised: %s", applied.output)
			outcomes["accepted, and apply "+result.Result]++
		}
		l.requirePossessions(t, host, had, c.Name)
		restore()
	}
	t.Logf("%s: %d cases: %v", host, len(cases), outcomes)
}

// applyOnceTheAPIAnswers repeats a run that got no further than the API. An earlier case may have had containerd
// installed again, whose restart on cgroup v1 can restart the control plane a little later.
func (l *lab) applyOnceTheAPIAnswers(t *testing.T, host string) run {
	apply := func() run {
		output, _ := l.yurtfleet(t, "-o", "json", "apply", "--host", host).Output() // either outcome may be right
		return parseRun(t, string(output))
	}
	first := apply()
	if !strings.HasPrefix(first.summary.Error, "reach the cluster's API") {
		return first
	}
	t.Log("waiting for the API after:", first.summary.Error)
	l.await(t, "master-1", kubectl+"get --raw /readyz")
	return apply()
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
