package inventory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/yurtfleet/yurtfleet/inventory"
)

const (
	oneMaster  = "hosts: {master: [10.0.0.1]}\n"
	privateKey = "-----BEGIN OPENSSH PRIVATE KEY-----\nplaceholder\n-----END OPENSSH PRIVATE KEY-----\n"
)

func parse(text string) (*inventory.Inventory, error) {
	return inventory.Parse(strings.NewReader(text), "inv.yaml", "/fleet")
}

func mustParse(t *testing.T, text string) *inventory.Inventory {
	t.Helper()
	inv, err := parse(text)
	require.NoError(t, err)
	return inv
}

func names(hosts []inventory.Host) string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.String())
	}
	return strings.Join(all, " ")
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestExamples(t *testing.T) {
	t.Setenv("FLEET_SSH_KEY", privateKey)
	t.Setenv("FLEET_SUDO_PASSWORD", "sesame")
	t.Setenv("FLEET_MIRROR_PASSWORD", "sesame")
	paths, err := filepath.Glob("../examples/*.yaml")
	require.NoError(t, err)
	got := map[string]string{}
	for _, path := range paths {
		inv, err := inventory.Load(path)
		require.NoError(t, err)
		got[filepath.Base(path)] = names(inv.Hosts)
	}
	assert.Equal(t, map[string]string{
		"minimal.yaml":    "10.0.0.10 192.168.1.21 192.168.1.22:2222",
		"addons.yaml":     "m1 till",
		"all-in-one.yaml": "ci-1",
		"call-home.yaml":  "m1 berlin-1 berlin-2 berlin-3 oslo-1",
		"customised.yaml": "m1 till-21 till-22",
		"air-gapped.yaml": "control line-01 line-02 line-03 line-04",
		"shops.yaml":      "m1 m2 m3 gw1 berlin-till oslo-till berlin-cam-30 berlin-cam-31 berlin-cam-32 berlin-cam-33",
	}, got)
}

func TestManualsInventoriesLoad(t *testing.T) {
	var manual string
	for _, page := range []string{"inventory", "customising", "artifacts", "sites", "drift", "edge", "upgrades", "../README"} {
		text, err := os.ReadFile("../docs/" + page + ".md")
		require.NoError(t, err)
		manual += string(text)
	}
	blocks := strings.Split(manual, "```yaml\n")[1:]
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		text, _, _ := strings.Cut(block, "```")
		if !strings.Contains(text, "hosts:") {
			text += oneMaster
		}
		mustParse(t, text)
	}
}

func TestClusterKeys(t *testing.T) {
	inv := mustParse(t, oneMaster+`
cluster:
  name: Shops
  kubernetes: v1.32.10
  openyurt: None
  endpoint: API.example.com
  bindPort: "8443"
  imageRepository: mirror.example:5000/k8s/
  images: {openyurtRepository: m.example/yurt, flannelRepository: m.example/flannel, etcdTag: 3.60, corednsTag: v1.12.1, extra: [busybox:1.37]}
  bundle: ./bundle
  mirrors: {dl.k8s.io: m.example/k8s/, github.com: "http://m.example:81/https://github.com", flannel-io.github.io: }
  kubeconfig: ../admin.conf
  network: {cni: Bridge, podCIDR: 10.32.0.0/12, serviceCIDR: 10.48.0.0/16, nodeMaskSize: 26}
  kubelet:
    config: {maxPods: 50, failSwapOn: false, factor: 0.5, since: 2026-01-01, clusterDNS: [10.48.0.10], odd: {1: "2"}}
  kubeProxy: {config: {mode: nftables}}
  containerd:
    config: |
      version = 2
      [plugins."io.containerd.grpc.v1.cri"]
      max_concurrent_downloads = 1
`)
	assert.Equal(t, inventory.Cluster{
		Name: "shops", Kubernetes: "1.32.10", OpenYurt: inventory.None, Endpoint: "api.example.com:6443", BindPort: 8443,
		ImageRepository: "mirror.example:5000/k8s",
		Images: inventory.Images{
			OpenYurtRepository: "m.example/yurt", FlannelRepository: "m.example/flannel",
			EtcdTag: "3.60", CoreDNSTag: "v1.12.1", Extra: []string{"busybox:1.37"},
		},
		Bundle: "/fleet/bundle", Kubeconfig: "/admin.conf",
		Mirrors:   map[string]string{"dl.k8s.io": "https://m.example/k8s", "github.com": "http://m.example:81/https://github.com"},
		Network:   inventory.Network{CNI: inventory.Bridge, PodCIDR: "10.32.0.0/12", ServiceCIDR: "10.48.0.0/16", NodeMaskSize: 26},
		KubeProxy: inventory.Overlay{"mode": "nftables"},
		Containerd: inventory.Overlay{"version": int64(2), "plugins": map[string]any{
			"io.containerd.grpc.v1.cri": map[string]any{"max_concurrent_downloads": int64(1)},
		}},
	}, inv.Cluster)
	assert.Equal(t, inventory.Overlay{
		"maxPods": int64(50), "failSwapOn": false, "factor": 0.5, "since": "2026-01-01",
		"clusterDNS": []any{"10.48.0.10"}, "odd": map[string]any{"1": "2"},
	}, inv.Hosts[0].Kubelet.Config)
	assert.Equal(t, inv.Cluster, inv.Cluster.WithDefaults())
}

func TestOmittedValuesStayEmptyUntilDefaultsAreAskedFor(t *testing.T) {
	cluster := mustParse(t, oneMaster).Cluster
	assert.Zero(t, cluster)
	assert.Equal(t, inventory.Cluster{
		Name: "yurtfleet", Kubernetes: "1.34.13", OpenYurt: "1.7.0", BindPort: 6443,
		Network: inventory.Network{CNI: inventory.Flannel, PodCIDR: "10.244.0.0/16", ServiceCIDR: "10.96.0.0/12", NodeMaskSize: 24},
	}, cluster.WithDefaults())
}

func TestHostBeatsPoolBeatsTopLevel(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("KEY", privateKey)
	inv := mustParse(t, `
hosts:
  edge:
    - name: Till-1
      address: pi@192.168.1.21:2222
      pool: Berlin
      groups: [tills, tills]
      nodeIP: 192.168.1.21
      arch: aarch64
      criSocket: /run/crio/crio.sock
      ignorePreflightErrors: [Swap, Mem]
      autonomy: 1d12h
      labels: {tier: host, a: no, b: 0123, c: 1e3, d: null, e: }
      taints: ["a=host:noschedule", {key: c, effect: NoExecute}]
      ssh: {key: {env: KEY}, hostKeyPolicy: accept-new, hostKeyAlias: till}
    - {address: cam, pool: berlin, nodeInterface: eth0.7}
    - box
  cloud: [gw]
  master: [{address: m, publicAddress: API.example.com, advertiseAddress: 10.0.0.1, ignorePreflightErrors: all}]
pools:
  berlin:
    site: de-1
    autonomy: off
    labels: {tier: pool}
    taints: ["a=pool:NoSchedule", "b:NoSchedule"]
    ssh: {user: shop, port: 200, jump: "me@gw:22, [2001:db8::1]:2022"}
ssh: {user: top, key: ~/id, config: conf, knownHosts: /kh, hostKeyPolicy: strict, password: " 007", sudoPassword: no}
cluster: {ignorePreflightErrors: [Mem]}
`)
	top := inventory.SSH{
		User: "top", KeyFile: "/home/me/id", Config: "/fleet/conf", KnownHosts: "/kh", StrictHostKeys: true, Password: " 007", SudoPassword: "no",
	}
	pool := top
	pool.User, pool.Port, pool.Jump = "shop", 200, "me@gw:22,[2001:db8::1]:2022"
	own := pool
	own.User, own.Port, own.KeyFile, own.Key, own.StrictHostKeys, own.HostKeyAlias = "pi", 2222, "", privateKey, false, "till"
	mem := []string{"Mem"}
	want := []inventory.Host{
		{Address: "m", Role: inventory.Master, PublicAddress: "api.example.com", AdvertiseAddress: "10.0.0.1", IgnorePreflightErrors: []string{"all"}, SSH: top},
		{Address: "gw", Role: inventory.Cloud, Pool: "cloud", IgnorePreflightErrors: mem, SSH: top},
		{
			Name: "till-1", Address: "192.168.1.21", Role: inventory.Edge, Pool: "berlin", Site: "de-1", Groups: []string{"tills"},
			NodeIP: "192.168.1.21", Arch: "arm64", CRISocket: "unix:///run/crio/crio.sock", IgnorePreflightErrors: []string{"Mem", "Swap"},
			Labels:   map[string]string{"tier": "host", "a": "no", "b": "0123", "c": "1e3", "d": "null", "e": ""},
			Taints:   []inventory.Taint{{"b", "", "NoSchedule"}, {"a", "host", "NoSchedule"}, {"c", "", "NoExecute"}},
			Autonomy: inventory.Autonomy{Enabled: true, Duration: 36 * time.Hour}, SSH: own,
		},
		{
			Address: "cam", Role: inventory.Edge, Pool: "berlin", Site: "de-1", NodeInterface: "eth0.7", IgnorePreflightErrors: mem,
			Labels: map[string]string{"tier": "pool"}, Taints: []inventory.Taint{{"a", "pool", "NoSchedule"}, {"b", "", "NoSchedule"}}, SSH: pool,
		},
		{Address: "box", Role: inventory.Edge, Pool: "edge", IgnorePreflightErrors: mem, Autonomy: inventory.Autonomy{Enabled: true}, SSH: top},
	}
	for i := range want {
		want[i].Swap, want[i].Firewall = inventory.SwapOff, inventory.FirewallCheck
	}
	assert.Equal(t, want, inv.Hosts)
}

func TestAHostIsMeteredAsItsPoolUnlessItSaysOtherwise(t *testing.T) {
	inv := mustParse(t, `
pools: {lte: {metered: true}}
hosts:
  cloud: [{address: a, metered: false}]
  edge: [b, {address: c, metered: yes}, {address: d, pool: lte}, {address: e, pool: lte, metered: false}, {address: f, pool: lte, metered: }]`)
	assert.Equal(t, "c d f", names(slices.DeleteFunc(inv.Hosts, func(h inventory.Host) bool { return !h.Metered })))
}

func TestHostsThatCallHomeNeedNoAddress(t *testing.T) {
	inv := mustParse(t, `
pools: {shop: {callHome: true}}
hosts:
  edge:
    - {name: "{pool}-[08:10]", pool: shop}
    - {name: bench, pool: shop, address: a}
    - {pool: shop, address: b, callHome: false}`)
	var hosts []string
	for _, h := range inv.Hosts {
		hosts = append(hosts, fmt.Sprint(h.Name, "@", h.Address, " ", h.CallHome))
	}
	assert.Equal(t, []string{"shop-08@ true", "shop-09@ true", "shop-10@ true", "bench@a true", "@b false"}, hosts)
}

func TestOtherSpellingsGiveTheSameResult(t *testing.T) {
	const clean = "ssh:\n  port: 22\nhosts:\n  edge:\n    - address: a\n      labels: {k: v, l: w}\n"
	for name, text := range map[string]string{
		"crlf":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"bom":            "\ufeff" + clean,
		"utf-16le":       utf16(t, unicode.LittleEndian, strings.ReplaceAll(clean, "\n", "\r\n")),
		"utf-16be":       utf16(t, unicode.BigEndian, clean),
		"latin-1 remark": "# K\xf6ln\n" + clean,
		"markers":        "---\n" + clean + "---\n",
		"trailing space": strings.Replace(clean, ": a", ": a\u00a0\t ", 1),
		"empty groups":   clean + "  master:\n  cloud: []\npools:\ncluster:\n",
		"json":           "{\n\t\"ssh\":{\"port\":\"22\"},\n\t\"hosts\":{\"edge\":[{\"address\":\"a\",\"labels\":[\"k=v\",\"l=w\"]}]}}",
		"no list":        "hosts: {edge: {address: 'a:22', labels: 'k=v, l=w'}}",
		"merges": "x-a: &a {address: wrong, labels: {k: v, l: w}}\nx-b: &b {labels: {k: wrong}, ssh: {port: 22}}\n" +
			"hosts: {edge: [{address: a, <<: [*a, *b], x-note: hello}]}",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, mustParse(t, clean), mustParse(t, text)) })
	}
}

func TestAddresses(t *testing.T) {
	for hosts, want := range map[string]string{
		`"2001:DB8:0::1", "[2001:db8::2]", "me@[2001:db8::3]:22", "fe80::1%eth0"`: "2001:db8::1 2001:db8::2 [2001:db8::3]:22 fe80::1%eth0",
		`"10.0.0.[9:11]", "cam[09:10].lan"`:                                       "10.0.0.9 10.0.0.10 10.0.0.11 cam09.lan cam10.lan",
		`"gw:[2201:2202]", "[2001:db8::[1:2]]:22"`:                                "gw:2201 gw:2202 [2001:db8::1]:22 [2001:db8::2]:22",
		`"ssh://me@corp.example@My_Box:2"`:                                        "My_Box:2",
		`a, {address: a, ssh: {jump: x}}, {address: a, ssh: {jump: "x:2"}}`:       "a a a",
		`{address: a, ssh: {config: one}}, {address: a, ssh: {config: two}}`:      "a a",
	} {
		assert.Equal(t, want, names(mustParse(t, "hosts: {edge: ["+hosts+"]}").Hosts))
	}
}

func TestHostsOfARangeShareNothing(t *testing.T) {
	hosts := mustParse(t, `{pools: [p], hosts: {edge: [{address: "a[1:2]", pool: p, labels: {k: v}, groups: [g]}]}}`).Hosts
	hosts[0].Labels["k"], hosts[0].Groups[0] = "changed", "changed"
	assert.Equal(t, "v", hosts[1].Labels["k"])
	assert.Equal(t, "g", hosts[1].Groups[0])
}

func TestDefaultRangesBindOnlyAnInventoryThatCanCreateACluster(t *testing.T) {
	const edge = `edge: ["e[1:300]"]`
	assert.Len(t, mustParse(t, "hosts: {"+edge+"}").Hosts, 300)
	assert.Len(t, mustParse(t, "cluster: {kubeconfig: k}\nhosts: {master: [m], "+edge+"}").Hosts, 301)
	_, err := parse("hosts: {master: [m], " + edge + "}")
	assert.ErrorContains(t, err, "the default podCIDR 10.244.0.0/16 holds 256 nodes with a /24 each, but there are 301 hosts")
}
