//go:build linux

package templates_test

import (
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests are of error paths, and so put fakes in the place of programs: shell functions, which BusyBox prefers to its own.
const (
	silentSystemd = `systemctl() { echo 'Failed to connect to bus: No such file or directory' >&2; return 1; }`
	// loggedSystemd writes down what it is told to do.
	loggedSystemd = `systemctl() { echo "$*" >>../systemctl.log; }; flush_folder() { :; }; : >../systemctl.log`
	// silentRuntime times out on a listing, and takes all else.
	silentRuntime = `timeout() { case $* in *' list'*) return 124 ;; esac; }; ctr() { :; }`
	// runtimeWithPause has that one image, and writes down what else it is asked.
	runtimeWithPause = `timeout() { shift; "$@"; }; runtime_answers() { :; }; : >../ctr.log
		ctr() { shift 5; case $* in 'list -q') echo pause ;; list) echo pause type sha256:1 ;; *) echo "$*" >>../ctr.log ;; esac; }`
)

// program makes a fake that has a name which no function can have.
func program(name, script string) string {
	return "mkdir -p ../bin; printf '%s\\n' '#!/bin/sh' '" + script + "' >../bin/" + name + "; chmod +x ../bin/" + name + "; PATH=$PWD/../bin:$PATH"
}

func TestFailedLookIsNotJournalled(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for name, c := range map[string]struct{ fake, claim, kind string }{
			"an image":      {silentRuntime, "import_image unix:///none pause sum", "image"},
			"an alias":      {silentRuntime, "alias_image unix:///none pause alias", "image"},
			"a link":        {"ip() { return 1; }", "claim_link cni0", "link"},
			"a route":       {"ip() { return 1; }", "claim_route 10.244.0.0/16", "route"},
			"a unit":        {silentSystemd, "claim_unit theirs.service", "unit"},
			"a start":       {silentSystemd, "claim_start theirs.service", "start"},
			"a unit's boot": {`systemctl() { [ "$1" = is-active ] && echo active; }`, "claim_unit theirs.service", "unit"},
			"a mode":        {"stat() { return 1; }", "claim_mode .", "mode"},
			"a setting":     {"cat() { return 1; }", "claim_any_sysctl kernel/ostype", "sysctl"},
			"swap":          {silentSystemd + "; swapoff() { :; }; active_swaps() { echo /dev/none 0 5; }", "turn_swap_off", "swap"},
			"a module":      {`modprobe() { [ "$1" != -D ]; }`, "load_module none", "module"},
			"a zone":        {"firewalld_do() { return 1; }", "claim_zone none", "zone"},
		} {
			t.Run(name, func(t *testing.T) {
				h := newHost(t, tools, "")
				output, err := h.try(c.fake, c.claim)
				require.Error(t, err, output)
				assert.Empty(t, h.run("claimed "+c.kind))
			})
		}
	})
}

func TestLinksAndRoutesThatAreThereAreNotClaimed(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		need(t, "ip")
		h := newHost(t, tools, "claim_link lo; claim_link l; claim_link no.such; claim_route 192.0.2.128/31")
		assert.Equal(t, "l\nno.such\n192.0.2.128/31\n", h.run("claimed link; claimed route"))
	})
}

func TestMissingUnitIsToldFromSilence(t *testing.T) {
	const before253 = `systemctl() { if [ "$1" = is-active ]; then echo inactive; else echo "Failed to get unit file state for $2: $why" >&2; fi; return 1; }`
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "")
		assert.Equal(t, "inactive,\n", h.run(before253, "why='No such file or directory'", "unit_state none.service"))
		_, err := h.try(before253, "why='Connection timed out'", "unit_state none.service")
		require.Error(t, err)
		assert.Contains(t, h.run(silentSystemd, "resource_facts"), "unit\tcontainerd.service unknown\nunit\tkubelet.service unknown\n")
	})
}

func TestImagesThatWereThereStay(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for name, c := range map[string]struct{ script, asked string }{
			"one that the facts missed":       {"import_image unix:///none pause sum; undo open", ""},
			"an older journal's second entry": {"record image pause unix:///none; commit; record image pause unix:///none; undo open", ""},
			"but a reset takes ours, once":    {"record image pause unix:///none; commit; record image pause unix:///none; undo all", "remove --sync pause\n"},
		} {
			t.Run(name, func(t *testing.T) {
				assert.Equal(t, c.asked, newHost(t, tools, "").run(runtimeWithPause, c.script, "cat ../ctr.log"))
			})
		}
	})
}

func TestAFailedImportFailsTheScriptOnceAllHaveEnded(t *testing.T) {
	const runtime = `timeout() { :; }; ctr() { case $* in */bad) return 1 ;; esac; sleep 0.2; echo done >>../imports; }`
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for _, images := range []string{"bad a b", "a bad b", "bad a b c d", "a b c d bad"} {
			h := newHost(t, tools, "")
			output, err := h.try("exec >/dev/null 2>&1", runtime, "for name in "+images+"; do import_image unix:///none $name $name; done; await_imports")
			require.Error(t, err, "%s: %s", images, output)
			assert.Equal(t, strings.Count(h.run("claimed image"), "\n")-1, strings.Count(h.run("cat ../imports"), "\n"), images)
		}
	})
}

func TestAUnitIsReloadedOnlyForWhatHasChangedSinceItsLastStart(t *testing.T) {
	const file, start = "record path /etc/systemd/system/u.service.d/f -; ", "record start u.service -; "
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for journal, want := range map[string]string{
			file + start: "yes", file + start + start: "no", start + file + start: "yes", file + "commit; " + start: "no",
		} {
			assert.Equal(t, want+"\n", newHost(t, tools, "").run("systemctl() { :; }", journal+"if needs_reload u.service; then echo yes; else echo no; fi"), journal)
		}
	})
}

func TestFactsTellOfFailedLooks(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "put_file f 644 x")
		listenAt(t, h.dir+"/cri.sock")
		facts := `kubernetes_facts "unix://$PWD/../cri.sock"`
		assert.Contains(t, h.run(silentRuntime, facts), "unknown\timages\n")
		assert.Contains(t, h.run(runtimeWithPause, facts), "image\tpause\n")
		assert.NotContains(t, h.run(runtimeWithPause, facts), "unknown")
		assert.Equal(t, "unknown\tfirewalld\n", h.run(program("firewall-cmd", "exit 36"), "systemctl() { echo active; }", "firewalld_facts"))
		assert.Equal(t, "unknown\tfirewalld\n", h.run(program("firewall-cmd", "exit 36"), silentSystemd, "firewalld_facts"))
		assert.Equal(t, "unknown\tufw\n", h.run("grep() { :; }; iptables() { return 4; }", "ufw_facts"))
		assert.Empty(t, h.run("grep() { :; }; iptables() { return 1; }", "ufw_facts"), "a ufw that was not started")
	})
}

func TestFailedLookFailsTheScript(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for name, c := range map[string]struct{ fake, script, says string }{
			"the CA":             {`read_file() { [ "${1##*/}" != ca.crt ]; }`, "kubernetes_facts unix:///none", "ca.crt"},
			"the addresses":      {silentSystemd + "; ip() { return 1; }", "machine_facts", "address"},
			"the routes":         {"ip() { return 1; }", "inspect unix:///none /dev/null", "route"},
			"the files":          {"put_file f 644 x; " + silentSystemd + "; sha256sum() { return 137; }", "resource_facts", "file"},
			"a unit that stops":  {silentSystemd, "stop_unit kubelet.service", "systemd did not tell"},
			"a pod to restart":   {"cri() { return 1; }", "restart_static_pod etcd unix:///none", "did not list its containers"},
			"a pod to replace":   {`cri() { return 1; }; manifest_of() { echo "$PWD/$1"; }`, "withdraw_static_pod etcd unix:///none", "did not list its containers"},
			"a master's version": {"touch a b; sed() { return 2; }", "refuse_other_version a b", "cannot tell"},
			"the pause image":    {"containerd() { return 1; }", "sandbox_image", "did not tell"},
			"a rule to remove":   {"firewalld_do() { return 36; }", "undo_firewalld 'runtime public port 1/tcp'", "would not remove"},
			"chains to remove":   {program("fake-save", "exit 4") + "; " + program("fake-restore", "cat"), `touch "$RUN/firewall"; remove_chains fake`, ""},
		} {
			t.Run(name, func(t *testing.T) {
				output, err := newHost(t, tools, "").try(c.fake, c.script)
				require.Error(t, err, output)
				assert.Contains(t, output, c.says)
			})
		}
	})
}

func TestNothingIsRemovedOnAFailedLook(t *testing.T) {
	const lostList = `claim_tree d; rm "$SAVED"/list-*`
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for name, c := range map[string]struct{ fake, script string }{
			"the mounts":        {"awk() { return 2; }", "remove d"},
			"the mounts' order": {"sort() { return 2; }", "remove d"},
			"a folder's list":   {lostList, "undo all"},
			"the pods' list":    {`stop_unit() { :; }; cri() { case $2 in pods) printf 'ID: 1\n kubernetes.io/config.source\n' ;; rmp) rm -rf d ;; esac; }`, "undo_pods unix:///none lost"},
			"the chains' list":  {"firewall_objects() { echo fake nat CNI-THEIRS; }; remove_chains() { rm -r d; }", "undo_firewall lost"},
			"an etcd's unit":    {silentSystemd, "wipe_etcd d"},
		} {
			t.Run(name, func(t *testing.T) {
				h := newHost(t, tools, "mkdir d; echo precious >d/data")
				before := h.tree()
				output, err := h.try(c.fake, c.script)
				require.Error(t, err, output)
				assert.Equal(t, before, h.tree())
			})
		}
	})
}

func TestUnitOfUnknownStateStaysAsItIs(t *testing.T) {
	const unit = "yurtfleet-test-none.service"
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for prior, want := range map[string]string{",": "", "active,": "", ",enabled": "", "inactive,": "stop", "inactive,disabled": "disable stop"} {
			log := newHost(t, tools, "record start "+unit+" "+prior).run(loggedSystemd, "undo all", "cut -d ' ' -f 1 ../systemctl.log")
			assert.Equal(t, want, strings.Join(strings.Fields(log), " "), prior)
		}
		ours := newHost(t, tools, "record path /etc/systemd/system/"+unit+" -; record start "+unit+" ,")
		assert.Equal(t, "disable\nstop\n", ours.run(loggedSystemd, "undo all", "cut -d ' ' -f 1 ../systemctl.log"), "our own")
	})
}

// fakeFirewall has the chains in the file "chains", and fails while there is a file "broken". The machine's own stays out of sight.
func fakeFirewall() string {
	return program("iptables-save", `[ ! -e broken ] && echo "*nat" && cat chains && echo COMMIT`) + "\n" +
		program("iptables-restore", "grep ^-X") + "\n" +
		`command() { [ "$2" = iptables-save ] || [ "${2#undo_}" != "$2" ]; }`
}

func TestChainsOfAFirewallThatFailed(t *testing.T) {
	const theirs, more = "echo :CNI-THEIRS >chains", "echo :KUBE-SERVICES >>chains"
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		assert.Equal(t, "-X KUBE-SERVICES\n", newHost(t, tools, theirs).run(fakeFirewall(), "claim_firewall", more, "undo all"))
		assert.Empty(t, newHost(t, tools, theirs).run(fakeFirewall(), "touch broken; claim_firewall; rm broken", "undo all"), "at the claim")
		assert.Empty(t, newHost(t, tools, theirs).run(fakeFirewall(), "touch broken; claim_firewall", "undo all"), "always")

		h := newHost(t, tools, theirs)
		output, err := h.try(fakeFirewall(), "claim_firewall", more, "touch broken", "undo all")
		require.Error(t, err, "at the undo")
		assert.Contains(t, output, "iptables did not list")
		assert.Equal(t, "-X KUBE-SERVICES\n", h.run(fakeFirewall(), "rm broken", "undo all"))
	})
}

func listenAt(t *testing.T, socket string) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
}
