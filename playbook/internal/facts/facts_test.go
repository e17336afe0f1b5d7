package facts

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// factsOf parses lines in which | stands for a tab.
func factsOf(t *testing.T, lines ...string) *Facts {
	t.Helper()
	parsed, err := Parse(strings.ReplaceAll(strings.Join(lines, "\n"), "|", "\t"))
	require.NoError(t, err)
	return &parsed
}

func TestParseFacts(t *testing.T) {
	facts := factsOf(t, "hostname|Edge-01", "lacks|nft", "lacks|ctr", "novelty|ignored", "kubelet-conf|yes",
		"address|eth0 10.0.0.1/24", "address|ppp0 10.1.0.1", "address|odd nonsense", "file|600 abc /etc/a b", "sysctl|net/x 1",
		"unit|on active,enabled", "unit|off failed,disabled", "unit|absent inactive,not-found", "unit|old inactive,", "hosts|10.0.0.1|api")
	assert.Equal(t, "Edge-01", facts.Hostname)
	assert.Equal(t, map[string]bool{"nft": true, "ctr": true}, facts.Lacks)
	assert.Equal(t, []Address{{"eth0", netip.MustParseAddr("10.0.0.1")}, {"ppp0", netip.MustParseAddr("10.1.0.1")}}, facts.Addresses)
	assert.Equal(t, map[string]FileState{"/etc/a b": {0o600, "abc"}}, facts.Files)
	assert.Equal(t, map[string]string{"net/x": "1"}, facts.Sysctls)
	assert.Equal(t, map[string]UnitState{"on": {true, true, true}, "off": {Installed: true}, "absent": {}, "old": {}}, facts.Units)
	assert.Equal(t, []string{"10.0.0.1\tapi"}, facts.HostsBlock)
	assert.True(t, facts.HasKubeletConf)
	assert.False(t, facts.HasState || facts.Journal.Exists)

	_, err := Parse("file\trwx abc /f\n")
	assert.ErrorContains(t, err, "rwx abc /f")
}

func TestChooseAddress(t *testing.T) {
	all := parseAddresses([]string{"docker0 172.17.0.1", "eth0 10.0.2.15", "eth1 10.0.3.1"})
	for _, c := range []struct {
		have                       int
		ip, link, ssh, want, cause string
	}{
		{have: 2, want: "10.0.2.15"},
		{have: 3, ssh: "10.0.3.1", want: "10.0.3.1"},
		{have: 3, ssh: "10.0.3.1", link: "eth0", want: "10.0.2.15"},
		{have: 3, ip: "172.17.0.1", want: "172.17.0.1"},
		{have: 3, ssh: "gateway", cause: "any of 10.0.2.15 (eth0), 10.0.3.1 (eth1)\nhint: set nodeIP"},
		{have: 3, ip: "10.0.3.1", link: "eth0", cause: "should be 10.0.3.1 on eth0"},
		{have: 1, cause: "no IPv4 address"},
	} {
		address, err := ChooseAddress(all[:c.have], c.ip, c.link, c.ssh)
		if c.cause != "" {
			require.ErrorContains(t, err, c.cause)
		} else {
			require.NoError(t, err)
			assert.Equal(t, c.want, address.IP.String())
		}
	}
}

func TestSilentFirewall(t *testing.T) {
	assert.Equal(t, []string{"firewalld"}, factsOf(t, "unknown|firewalld", "unknown|images").Unknown.Firewalls)
}
