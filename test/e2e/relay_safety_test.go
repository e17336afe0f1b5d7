//go:build linux

package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

// asBox defines "relay USER OPTION...", which is ssh to the relay as whoever has the box could run it. Success would end in the timeout.
const asBox = `cd /var/lib/yurtfleet-tunnel; . ./settings
	relay() { timeout 20 ssh -F /dev/null -n -o BatchMode=yes -o IdentitiesOnly=yes -o ExitOnForwardFailure=yes \
		-o HostKeyAlias=relay -o UserKnownHostsFile=known_hosts -p 10222 10.77.0.11 -l "$@"; }
`

func (l *lab) addressInRelay(t *testing.T, name string) string {
	return l.sh(t, "master-1", "cut -d ' ' -f 4 /var/lib/yurtfleet-relay/boxes/"+name)
}

// checkCredentials leaves edge-1 and edge-2 enrolled.
func checkCredentials(t *testing.T, l *lab, bare snapshot) {
	const refusal = "used, expired or revoked"
	used := l.invite(t, "edge-1")
	succeed(t, l.paste(t, "edge-1", used))
	l.awaitReachable(t, "edge-1")
	assert.Contains(t, refused(t, l.paste(t, "edge-2", used)), refusal)
	assert.Contains(t, refused(t, l.yurtfleet(t, "enroll", "edge-1")), "--replace")

	lasting := l.sh(t, "edge-1", "sed -n 4p /var/lib/yurtfleet-tunnel/key")
	assert.NotContains(t, used, lasting)
	refused(t, l.console(t, "master-1", "grep -r -q -F '"+lasting+"' /var/lib/yurtfleet-relay"))

	expired := l.invite(t, "edge-2", "--expires", "1s")
	l.sh(t, "master-1", "sleep 1")
	assert.Contains(t, refused(t, l.paste(t, "edge-2", expired)), refusal)

	superseded, valid := l.invite(t, "edge-2"), l.invite(t, "edge-2")
	assert.Contains(t, refused(t, l.paste(t, "edge-2", superseded)), refusal)
	assert.Contains(t, refused(t, l.paste(t, "edge-1", valid)), "under another name")

	otherRelay := regexp.MustCompile(`relay ssh-ed25519 \S+`).ReplaceAllString(valid, "relay "+l.sh(t, "edge-2", "cut -d ' ' -f 1,2 /etc/ssh/ssh_host_ed25519_key.pub"))
	assert.Contains(t, refused(t, l.paste(t, "edge-2", otherRelay)), "Host key verification failed")
	l.assertSnapshot(t, "edge-2", bare)

	t.Log("a credential is for its name, and for nothing but a claim")
	credential := regexp.MustCompile(`(?s)-----BEGIN.*END OPENSSH PRIVATE KEY-----`).FindString(valid)
	l.sh(t, "edge-1", "umask 077; echo '"+credential+"' >/run/credential")
	for attempt, want := range map[string]string{
		"edge-1+enroll -T":             "Permission denied",
		"edge-2+box -N":                "Permission denied",
		"edge-2+enroll -W 10.0.0.1:22": "administratively prohibited",
		"edge-2+enroll -N -R " + l.addressInRelay(t, "edge-2") + ":10022:127.0.0.1:22": "forwarding failed",
	} {
		assert.Contains(t, refused(t, l.console(t, "edge-1", asBox+"relay "+attempt+" -i /run/credential")), want, attempt)
	}
	assert.Empty(t, refused(t, l.console(t, "edge-1", asBox+"relay edge-2+enroll -i /run/credential id")))
	l.sh(t, "edge-1", "rm /run/credential")

	t.Log("a box without an uplink goes on trying, with the last script that it was given")
	l.sh(t, "edge-2", "ip route add unreachable 10.77.0.11")
	for _, script := range []string{expired, valid} {
		assert.Contains(t, succeed(t, l.paste(t, "edge-2", script)), "goes on trying")
	}
	l.sh(t, "edge-2", "ip route delete 10.77.0.11")
	l.awaitReachable(t, "edge-2")
}

func checkConfinement(t *testing.T, l *lab) {
	other := l.addressInRelay(t, "edge-1")
	for attempt, want := range map[string]string{
		"id":                                   "open failed",
		"-s sftp":                              "open failed",
		"-W 127.0.0.1:22":                      "administratively prohibited",
		"-W 10.77.0.11:6443":                   "administratively prohibited",
		"-W " + other + ":10022":               "administratively prohibited",
		"-W /run/containerd/containerd.sock":   "open failed",
		"-N -R 127.0.0.1:8080:127.0.0.1:22":    "forwarding failed",
		"-N -R 0.0.0.0:10022:127.0.0.1:22":     "forwarding failed",
		"-N -R $ADDRESS:8080:127.0.0.1:22":     "forwarding failed",
		"-N -R /tmp/planted.sock:127.0.0.1:22": "forwarding failed",
	} {
		assert.Contains(t, refused(t, l.console(t, "edge-2", asBox+"relay edge-2+box -i key "+attempt)), want, attempt)
	}
}

func checkPosing(t *testing.T, l *lab) {
	other := l.addressInRelay(t, "edge-1")
	l.sh(t, "edge-1", "systemctl stop yurtfleet-tunnel") // so that its ports are free
	for _, user := range []string{"edge-1+box", "edge-1+enroll", "edge-2+enroll", "operator", "root", "lab"} {
		assert.Contains(t, refused(t, l.console(t, "edge-2", asBox+"relay "+user+" -i key -N")), "Permission denied", user)
	}
	for _, port := range []int{10022, 10250} {
		attempt := fmt.Sprintf("relay edge-2+box -i key -N -R %s:%d:127.0.0.1:22", other, port)
		assert.Contains(t, refused(t, l.console(t, "edge-2", asBox+attempt)), "forwarding failed")
	}
	assert.Contains(t, l.run(t, 3, "exec", "--host", "edge-1", "--", "true").host("edge-1").Error, "connected to no relay")
	l.sh(t, "edge-1", "systemctl start yurtfleet-tunnel")
	l.awaitReachable(t, "edge-1")
}

func checkLocalUsers(t *testing.T, l *lab) {
	const asUser = "setpriv --reuid lab --regid lab --clear-groups "
	address := l.addressInRelay(t, "edge-1")
	dial := func(options string) string { // the box's sshd is the one to refuse the login
		return "ssh -F /dev/null -o BatchMode=yes -o ConnectTimeout=4 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null " +
			options + " -p 10022 nobody@" + address + " true 2>&1 | tail -n 1"
	}
	l.await(t, "master-1", dial("")+" | grep 'Permission denied'")
	for _, options := range []string{"", "-b 249.0.0.1"} {
		assert.Contains(t, l.sh(t, "master-1", asUser+dial(options)), "connect to host", options)
	}
	// Anyone may bind a socket to a link, and so do without a route. 25 is SO_BINDTODEVICE.
	boundToLink := `perl -MSocket -e 'socket S, AF_INET, SOCK_STREAM, 0; setsockopt S, SOL_SOCKET, 25, "yurtfleet-relay" or die "bind: $!";
		connect S, sockaddr_in 10022, inet_aton $ARGV[0] or die "connect: $!"' ` + address
	l.sh(t, "master-1", boundToLink)
	assert.Contains(t, refused(t, l.console(t, "master-1", asUser+boundToLink)), "connect: No route to host")
	for _, port := range []string{"10022", "10250"} {
		assert.Contains(t, refused(t, l.console(t, "master-1", asUser+"timeout 20 systemd-socket-activate -l "+address+":"+port+" true")), "Cannot assign requested address")
	}
	assert.Contains(t, refused(t, l.console(t, "master-1", asUser+"cat /var/lib/yurtfleet-relay/key")), "Permission denied")
	refused(t, l.console(t, "master-1", asUser+"nsenter --net=/run/yurtfleet-relay/net true"))

	t.Log("nor does the master forward to them")
	l.sh(t, "cloud-1", "ip route add 248.0.0.0/8 via 10.77.0.11")
	assert.Contains(t, l.sh(t, "cloud-1", dial("")), "connect to host")
	l.sh(t, "cloud-1", "ip route delete 248.0.0.0/8")
}

func checkRevokedBox(t *testing.T, l *lab) {
	const connections = "pgrep -c -f '^sshd[-a-z]*: edge-2[+]box$' || true"
	l.sh(t, "edge-2", asBox+`systemd-run --quiet --unit spare --working-directory . ssh -F /dev/null -N -i key -o HostKeyAlias=relay -o UserKnownHostsFile=known_hosts -p 10222 edge-2+box@10.77.0.11`)
	l.await(t, "master-1", "test $("+connections+") = 2") // the second listens on nothing so far
	neighbour := l.sh(t, "edge-1", "pgrep -x ssh")

	l.sh(t, "master-1", "echo damage >/var/lib/yurtfleet-relay/boxes/stray")
	assert.Contains(t, l.run(t, 1, "revoke", "edge-2", "--yes").summary.Error, "record is damaged")
	assert.Contains(t, l.kubectl(t, "-n kube-system get configmap yurtfleet -o yaml"), `"edge-2"`, "the cluster refuses it all the same")
	l.sh(t, "master-1", "rm /var/lib/yurtfleet-relay/boxes/stray")

	l.run(t, 0, "revoke", "edge-2", "--yes")
	assert.Equal(t, "0", l.sh(t, "master-1", connections))
	assert.Contains(t, refused(t, l.console(t, "edge-2", asBox+"relay edge-2+box -i key -N")), "Permission denied")
	assert.Contains(t, refused(t, l.yurtfleet(t, "enroll", "edge-2", "--replace")), "is revoked")
	assert.Equal(t, neighbour, l.sh(t, "edge-1", "pgrep -x ssh"))

	t.Log("a script that was made before its name was revoked is refused too")
	l.edit(t, "name: edge-2,", "name: spare,")
	script := l.invite(t, "spare")
	l.run(t, 0, "revoke", "spare", "--yes")
	l.edit(t)
	l.sh(t, "edge-2", "systemctl stop yurtfleet-tunnel; rm -r /var/lib/yurtfleet-tunnel")
	assert.Contains(t, refused(t, l.paste(t, "edge-2", script)), "used, expired or revoked")
}
