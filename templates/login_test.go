//go:build linux

package templates_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withAccount is a fake of the account lab, in the group ops, with its home in the test's folder and an empty /etc of its own.
const withAccount = `getent() { echo "lab:x:1:1::$PWD/home:/bin/sh"; }; id() { echo lab ops; }
awk=$(readlink -f "$(command -v awk)"); mount -t tmpfs none /etc; mkdir /etc/sudoers.d /etc/alternatives; ln -s "$awk" /etc/alternatives/awk`

func TestResetKeepsTheFilesOfTheLogin(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, inMountNamespace(t, tools), "")
		left := h.run(withAccount, `ours() { put_file "$1" 644 "$2"; mark "file $1" files; }`,
			`ours "$PWD/home/.ssh/authorized_keys" key; ours "$PWD/other/.ssh/authorized_keys" 'ssh-ed25519 AAAA'`,
			`ours "$PWD/keys" 'restrict ssh-ed25519 AAAA'; ours "$PWD/motd" hello`,
			`ours /etc/sudoers.d/ours '%ops ALL=ALL'; ours /etc/sudoers.d/theirs 'laboratory ALL=ALL'`,
			`ours /etc/ssh/sshd_config.d/port.conf 'Port 2222'; ours /etc/ssh/ssh_config.d/client.conf ''; ours /etc/netplan/wan.yaml ''`,
			"commit; keep_login_files lab; undo all", "echo $(find . /etc -type f | sort)")
		assert.Equal(t, "./home/.ssh/authorized_keys ./keys /etc/netplan/wan.yaml /etc/ssh/sshd_config.d/port.conf /etc/sudoers.d/ours\n", left)
	})
}

func TestHomeOf(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		assert.Equal(t, "/root\n", newHost(t, tools, "").run("home_of root"))
	})
}

func TestAHooksUndoLeavesTheLogin(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, inMountNamespace(t, tools), "mkdir -p home/.ssh; echo key >home/.ssh/authorized_keys")
		left := h.run(withAccount, "echo 'lab ALL=ALL' >/etc/sudoers.d/ours; echo 'support ALL=ALL' >/etc/sudoers.d/theirs",
			`run_hook 60 '' true "rm -r $PWD/home/.ssh /etc/sudoers.d/*" A=b`, "commit; guard_login lab; undo all",
			"cat home/.ssh/authorized_keys /etc/sudoers.d/*")
		assert.Equal(t, "key\nlab ALL=ALL\n", left)
	})
}

func TestSettingsThatSSHDRefusesAreFound(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, `printf '#!/bin/sh\n! grep Prot config\n' >sshd; chmod +x sshd; echo 'Port 22' >config`) // a fake
		h.run(`PATH=$PWD:$PATH; check_sshd`)
		output, err := h.try(`echo 'Prot 22' >config; PATH=$PWD:$PATH; check_sshd`)
		require.Error(t, err)
		assert.Contains(t, output, "sshd would not start with these files: Prot 22")
	})
}

func TestADiagnosisHasNoFileOfTheUsers(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		shown := newHost(t, tools, "echo stock >unit").run(`put_file "$PWD/drop-in" 600 hunter2; mark "file $PWD/drop-in" 'files secret'`,
			`systemctl() { printf 'FragmentPath=%s\nDropInPaths=%s\n' "$PWD/unit" "$PWD/drop-in"; }`, "describe_unit kubelet.service")
		assert.Contains(t, shown, "stock")
		assert.Contains(t, shown, "drop-in\n(not shown")
		assert.NotContains(t, shown, "hunter2")
	})
}
