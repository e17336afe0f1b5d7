package inventory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func oneErrorAt(line int) string {
	return fmt.Sprintf(`^inv\.yaml:%[1]d:[^\n]+(\n%[1]d \| [^\n]+(\n +\| +\^)?)?(\nhint: [^\n]+)?$`, line)
}

func TestEachMistakeGivesOneErrorWithItsLine(t *testing.T) {
	// These put their argument on line 2.
	cluster := func(s string) string { return oneMaster + "cluster: {" + s + "}" }
	network := func(s string) string { return cluster("network: {" + s + "}") }
	ssh := func(s string) string { return oneMaster + "ssh: {" + s + "}" }
	edge := func(s string) string { return "hosts:\n  edge: [" + s + "]" }
	host := func(s string) string { return edge("{address: a, " + s + "}") }
	master := func(s string) string { return "hosts:\n  master: [{address: a, " + s + "}]" }

	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{cluster("mirrors: {dl.k8s.com: m}"), 2, `did you mean "dl.k8s.io"?`},
		{cluster("mirrors: {github.com: 'ann:sesame@m'}"), 2, "cannot hold a login"},
		{cluster("mirrors: {github.com: 'ftp://m'}"), 2, "a mirror"},
		{"# nothing\n", 1, "lists no hosts"},
		{"\nhosts: {edge: []}", 2, "lists no hosts"},
		{"- a", 1, "expected a mapping, found a list"},
		{"hosts: [a]", 1, "grouped by role"},
		{"hosts:\n  mastr: [a]", 2, `did you mean "master"?`},
		{"hosts:\n  master: [a]\n  Masters: [b]", 3, `"master" is repeated; it is first on line 2`},
		{"hosts:\n  workers: [a]", 2, "the keys here are cloud, edge, master"},
		{"hosts:\n  edge: [a]\n  edge: [b]", 3, `"edge" is repeated; it is first on line 2`},
		{oneMaster + "---\n" + oneMaster, 3, "second YAML document"},
		{oneMaster + "apiVersion: yurtfleet/v2", 2, "yurtfleet/v1"},
		{"hosts:\n  edge:\n    - a\n    - b\n   - c\n    - d\n", 5, "not valid YAML"},
		{"hosts:\n  master: [m]\n\tedge: [a]", 3, "not tabs"},
		{"hooks:\n\tafterJoin: |\n\t\tmake\n", 2, "not tabs"},
		{"```yaml\n" + oneMaster + "```\n", 1, "Markdown"},
		{"hosts:\n  edge:\n    - *nobody\n    - b\n", 3, "names no anchor"},
		{oneMaster + "x-loop: &a [*a]", 2, "*a"},
		{"x-a: &a {arch: mips}\nhosts: {edge: [{<<: *a, address: a}, {<<: *a, address: b}]}", 1, "amd64, arm64"},
		{edge("10.0.0.[1:3]"), 2, "quote values"},

		{edge("{name: a}"), 2, "or set callHome: true"},
		{host("callHome: true"), 2, "needs a name"},
		{master("name: m, callHome: true"), 2, "a master cannot call home"},
		{edge("{name: 'a-[2:1]', callHome: true}"), 2, "runs backwards"},
		{edge("{name: a, callHome: true}, {name: A, callHome: true}"), 2, "used twice"},
		{cluster("relayPort: 0"), 2, "from 1 to 65535"},

		{cluster("kubernetes: 1.30"), 2, `"1.30" is an unsupported version`},
		{cluster("openyurt: latest"), 2, "not a version"},
		{cluster("endpoint: 'https://api:6443'"), 2, "without https://"},
		{cluster("bindPort: 65536"), 2, "from 1 to 65535"},
		{cluster("imageRepository: m.example/k8s:v1"), 2, "not an image repository"},
		{cluster("kubelet: {config: {kind: X}}"), 2, "kind cannot be set"},
		{cluster("kubeProxy: {config: {a: [.inf]}}"), 2, "finite"},
		{cluster("containerd: {config: {a: b}}"), 2, "expected TOML"},
		{cluster("containerd: {config: version = 3}"), 2, "version 3 is not supported"},
		{cluster("containerd: {config: a = nan}"), 2, "NaN"},
		{cluster("containerd: {config: '[plugins.cri]'}"), 2, `"cri" is not a plugin's name`},
		{oneMaster + "cluster:\n  containerd:\n    config: |\n      a = 1\n      b = oops\n", 6, "not valid TOML"},
		{network("podCIRD: 10.0.0.0/16"), 2, `did you mean "podCIDR"?`},
		{cluster("raven: true, openyurt: none"), 2, "Raven is a part of OpenYurt"},
		{network("podCIDR: 'fd00::/48'"), 2, "IPv4 only"},
		{network("podCIDR: 10.1.2.0/16"), 2, "did you mean 10.1.0.0/16?"},
		{network("podCIDR: 10.100.0.0/16"), 2, "overlaps the default serviceCIDR"},
		{network("podCIDR: 10.1.0.0/25"), 2, "smaller than one node's /24"},
		{network("podCIDR: 11.0.0.0/8, nodeMaskSize: 25"), 2, "at most 24"},
		{network("serviceCIDR: 10.1.0.0/29"), 2, "too small"},
		{network("serviceCIDR: 11.0.0.0/11"), 2, "too large"},

		{ssh("password: {env: YURTFLEET_UNSET}"), 2, "YURTFLEET_UNSET is not set"},
		{ssh("password: {file: absent}"), 2, "/fleet/absent"},
		{ssh("password: {env: A, file: b}"), 2, "exactly one"},
		{ssh("password: s\xe9same"), 2, "not valid UTF-8"},
		{ssh("key: {env: PATH}"), 2, "does not hold a private key"},
		{ssh(`key: "C:\Users\me\id"`), 2, "use single quotes"},
		{ssh("key: $HOME/id"), 2, "not expanded"},
		{ssh("hostKeyPolicy: off"), 2, "accept-new, strict"},

		{edge("10.0.0.256"), 2, "not an IP address"},
		{edge("10.0.0.010"), 2, "leading zeros"},
		{edge("10.0.0.1-9"), 2, "a range is written"},
		{edge("a b"), 2, "not an address"},
		{edge("-v"), 2, "not an address"},
		{edge("a:0"), 2, "not a port"},
		{edge(`"10.0.0.[250:260]"`), 2, `"10.0.0.256"`},
		{edge(`"a[9:1]"`), 2, "backwards"},
		{edge(`"a[1:2]b[1:2]"`), 2, "only one range"},
		{edge(`{address: "a[1:2]", name: x}`), 2, "put {n} in the name"},
		{edge(`{address: "a[1:2]", nodeIP: 10.0.0.1}`), 2, "cannot share"},
		{edge("{name: a}"), 2, "no address"},
		{edge("{addr3ss: a}"), 2, `did you mean "address"?`},
		{edge("{address: me@a, ssh: {user: you}}"), 2, "ssh.user"},
		{edge("{address: a:1, ssh: {port: 2}}"), 2, "ssh.port"},
		{edge("10.0.0.1,\n  me@10.0.0.1:22"), 3, "listed twice; it is first on line 2"},
		{edge("{address: a, ssh: {jump: gw}},\n  {address: A, ssh: {jump: me@GW:22}}"), 3, "listed twice"},
		{edge("{address: a, name: x},\n  {address: b, name: X}"), 3, `"x" is used twice`},
		{host("name: a_b"), 2, "not a node name"},
		{host("name: 'a{n}'"), 2, "needs a range"},
		{host("name: '{site}'"), 2, "unknown placeholder"},
		{host("nodeIP: '2001:db8::1'"), 2, "IPv4 only"},
		{host("nodeIP: 127.0.0.1"), 2, "other nodes can reach"},
		{host("nodeIP: 10.0.0.1, nodeInterface: eth0"), 2, "not both"},
		{host("publicAddress: a.example"), 2, "only a master"},
		{host("criSocket: 'tcp://a:1'"), 2, "not a socket"},
		{host("groups: [cloud]"), 2, "is a role"},
		{host("autonomy: 0"), 2, "forever, off or a duration"},
		{host("labels: {apps.openyurt.io/nodepool: a}"), 2, "set pool instead"},
		{host("labels: [openyurt.io/is-edge-worker=true]"), 2, "follows the host's role"},
		{host("labels: [a=1, a=2]"), 2, "repeated"},
		{host("labels: [a]"), 2, "key=value"},
		{host("taints: [a=b]"), 2, "key=value:NoSchedule"},
		{host("taints: [a=1:NoExecute, a=2:NoExecute]"), 2, "repeated"},
		{host("pool: " + strings.Repeat("p", 53)), 2, "up to 52"},
		{host("pool: berlin"), 2, `add "berlin: {}"`},
		{host("pool: berln") + "\npools: [berlin]", 2, `did you mean "berlin"?`},
		{host("pool: p") + "\n  cloud: [{address: b, pool: p}]\npools: {p: }", 2, "mixes this edge host with the cloud host on line 3"},
		{"hosts: {cloud: [a, b]}\npools: {cloud: {autonomy: 1h}}", 2, "only edge hosts"},
		{oneMaster + "pools: {a: , A: }", 2, "declared twice"},
		{master("pool: edge"), 2, "cannot be in a pool"},
		{master("autonomy: forever"), 2, "only edge hosts"},
		{"hosts: {cloud: [a, b]}\npools: {cloud: {metered: true}}", 2, "only edge hosts can be metered"},
		{master("metered: true"), 2, "only edge hosts can be metered"},
		{host("metered: 200MB"), 2, "true"},
		{master("nodeIP: 10.100.0.1"), 2, "inside the default serviceCIDR"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := parse(c.text)
			require.ErrorContains(t, err, c.want)
			assert.Regexp(t, oneErrorAt(c.line), err.Error())
		})
	}
}

func TestAllErrorsComeAtOnceInFileOrder(t *testing.T) {
	_, err := parse("hosts:\n  edge: [{address: a, arch: mips}]\ncluster:\n  kubernetes: 1.32\nshh: {}\n")
	assert.EqualError(t, err, `inv.yaml:2:29: hosts.edge.arch: "mips" is not one of: amd64, arm64
2 |   edge: [{address: a, arch: mips}]
  |                             ^
inv.yaml:4:15: cluster.kubernetes: "1.32" has no patch version
4 |   kubernetes: 1.32
  |               ^
hint: name the exact release, such as 1.32.0
inv.yaml:5:1: unknown key "shh"
5 | shh: ***
  | ^
hint: did you mean "ssh"?`)
}

func TestAnExcerptShowsNoSecret(t *testing.T) {
	for _, text := range []string{
		"ssh: {password: sesame, port: x}",
		"ssh: {port: x, sudo_password: sesame}",
		"ssh: {pw: sesame, port: x}",
		"ssh: {pw:sesame}",
		"ssh:\n  password:\n    - sesame",
		"ssh:\n  pw: \"sesame\\q\"",
		"ssh: {jump: 'me:sesame@gw'}",
		"cluster: {containerd: {proxy: {http: 'ftp://me:sesame@proxy'}}}",
		"files:\n- path: /a\n  content: |\n    a: b\n    db: {{sesame\n   c: sesame",
		"cluster:\n  containerd:\n    config: |\n      auth = sesame:1",
	} {
		_, err := parse(oneMaster + text)
		require.Error(t, err, text)
		for line := range strings.Lines(err.Error()) {
			assert.NotRegexp(t, `^\d+ \|.*sesame`, line)
		}
	}
}

func TestAnExcerptOfALongLineIsAroundTheProblem(t *testing.T) {
	_, err := parse(`{"x-a": "` + strings.Repeat("é", 500) + `", "hosts": {"edge": ["a b"]}}`)
	require.Error(t, err)
	lines := strings.Split(err.Error(), "\n")
	assert.Len(t, []rune(lines[1]), len("1 | ")+100)
	assert.Equal(t, `"a b"]}}`, string([]rune(lines[1])[len(lines[2])-1:]))
}

func TestLimits(t *testing.T) {
	numbered := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i+1, i)
		}
		return text.String()
	}
	assert.Len(t, mustParse(t, "hosts:\n  edge:\n"+numbered(20_000, "  - {name: n%d, address: a%d}\n")).Hosts, 20_000)

	for want, text := range map[string]string{
		"limit of 8192 KiB":              oneMaster + strings.Repeat("#", 8<<20),
		"limit of 20000 hosts":           `hosts: {edge: ["a[1:20000]", b]}`,
		"edge: more than the limit":      `hosts: {edge: ["a[1:999999999]"]}`,
		"limit of 200 entries":           "hosts: {edge: [{address: a, labels: {" + numbered(201, "k%d: v%d,") + "}}]}",
		"limit of 64 MiB":                oneMaster + "x-0: &a0 [x]\n" + numbered(80, "x-%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n"),
		"more problems follow these 100": oneMaster + numbered(101, "k%d: %d\n"),
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, want)
	}
}
