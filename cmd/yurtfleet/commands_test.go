package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// Commands that change hosts get only hosts that are switched off.
func switchedOff(t *testing.T) string { return fleet(t, [4]*sshd.Server{}) }

func TestValidate(t *testing.T) {
	inventory := fmt.Sprintf("ssh: {config: %q}\nhosts:\n  master: [{name: m, address: alias}]\n  edge: [pi@127.0.0.1:2222]\n",
		write(t, "ssh_config", "Host alias\nHostName 127.0.0.1\nUser admin\nPort 2200\n"))

	assert.Equal(t, ran{0, `NAME            ADDRESS    ROLE    POOL  USER   PORT  RESULT
m               alias      master  -     admin  2200  ok
127.0.0.1:2222  127.0.0.1  edge    edge  pi     2222  ok
`, ""}, yurtfleet(t.Context(), t, "", "validate", "-i", write(t, "inventory.yaml", inventory)))

	r := yurtfleet(t.Context(), t, inventory, "validate", "-i", "-", "-o", "json", "-g", "master")
	assert.Equal(t, 0, r.status)
	assert.Equal(t, []map[string]any{{"name": "m", "address": "alias", "role": "master", "result": "ok", "user": "admin", "port": 2200.0}}, r.hosts(t))
}

func TestOneAddressAtTwoSitesIsToldApart(t *testing.T) {
	r := yurtfleet(t.Context(), t, "hosts: {edge: [{address: 127.0.0.1, ssh: {jump: a}}, {address: 127.0.0.1, ssh: {jump: b}}]}", "validate", "-i", "-", "-o", "json")
	assert.Equal(t, "127.0.0.1 via a=ok 127.0.0.1 via b=ok", r.results(t))
}

func TestBadInventoryIsRefusedBeforeAnyConnection(t *testing.T) {
	relay := sshd.Start(t).Relay(t)
	path := write(t, "bad.yaml", fmt.Sprintf("hosts:\n  master: [127.0.0.1:%d]\n  egde: []\n", relay.Port))
	for _, args := range [][]string{{"validate", "-i", path}, {"exec", "-i", path, "--", "true"}} {
		r := yurtfleet(t.Context(), t, "", args...)
		assert.Equal(t, 2, r.status)
		assert.Empty(t, r.stdout)
		assert.Contains(t, r.stderr, path+":3")
		assert.Contains(t, r.stderr, "egde")
	}
	assert.Zero(t, relay.Connections())
}

func TestBadUsage(t *testing.T) {
	inventory := switchedOff(t)
	for line, cause := range map[string]string{
		"aply":                              "unknown command",
		"revert":                            "--all",
		"revert --all --host c":             "either",
		"convert --restart-containers some": `"some"`,
		"join somewhere":                    "only in a join by token",
		"join --node-name n":                "given as arguments",
		"join --server s":                   "both --server and --token",
		"join --server s --token t":         "should look like abcdef.",
		"join --server s --token abcdef.0123456789abcdef":                                   "needs --discovery-token-ca-cert-hash",
		"join --server s --token abcdef.0123456789abcdef --discovery-token-ca-cert-hash 00": "64 hexadecimal",
		"join a b --node-name n --token t":                                                  "cannot share a node name",
		"join a --node-type master --token t":                                               "edge or cloud",
		"join a a --token t":                                                                "listed twice",
		"inventory from-cluster --kubeconfig /nonexistent":                                  "--kubeconfig",
		"operator manifests --bundle relative":                                              "absolute path",
		"inventory new":                                                                     "no host is given",
		"inventory new --master=":                                                           "empty",
		"inventory new --master a --edge a":                                                 "listed twice",
		"inventory new --master a --kubernetes-version 1.20.0":                              "1.20",
		"inventory import missing.csv":                                                      "missing.csv",
		"inventory import - --role workers":                                                 "NAME=ROLE",
		"inventory import - --format xml":                                                   "must be ansible-ini",
		"apply --kubeconfig-out /nonexistent/admin.conf":                                    "/nonexistent",
		"apply --kubeconfig-out=":                                                           "must be a path",
		"apply --log /nonexistent/log":                                                      "--log",
		"apply extra":                                                                       `"extra"`,
		"apply --nope":                                                                      "hint: see yurtfleet apply --help",
		"apply -o yaml":                                                                     "must be text or json",
		"apply --concurrency 0":                                                             "at least 1",
		"apply --timeout -1s":                                                               "must be positive",
		"apply --allow-unreachable 101%":                                                    "up to 100%",
		"apply --allow-unreachable -1":                                                      "whole number",
		"apply --host nobody":                                                               "nobody",
		"apply --host=":                                                                     "",
		"apply -i missing.yaml":                                                             "missing.yaml",
		"exec":                                                                              "at least 1 arg",
		"reset --yes":                                                                       "use --group, --host, --node or --all",
		"reset --yes --exclude m":                                                           "use --group, --host, --node or --all",
		"reset --all":                                                                       "add --yes",
		"reset -g edge":                                                                     "add --yes",
		"init --kubernetes-version 1.20.0":                                                  "1.20",
		"init --openyurt-version 1.2.0":                                                     "1.2",
		"init --pod-network-cidr nonsense":                                                  "nonsense",
		"kubeconfig --server http://m:6443":                                                 "should look like https://",
		"tunnel -- ./no-such-program":                                                       "no-such-program",
	} {
		t.Run(line, func(t *testing.T) {
			r := yurtfleet(t.Context(), t, "y\n", append([]string{"-i", inventory}, strings.Fields(line)...)...)
			assert.Equal(t, 2, r.status, r)
			assert.Empty(t, r.stdout)
			assert.True(t, strings.HasPrefix(r.stderr, "error: "), r)
			assert.Contains(t, r.stderr, cause)
		})
	}
}

func TestValidateRefusesUnsupportedVersions(t *testing.T) {
	for setting, named := range map[string]string{"kubernetes: 1.20.0": "1.20", "openyurt: 1.2.0": "1.2"} {
		r := yurtfleet(t.Context(), t, "cluster: {"+setting+"}\nhosts: {master: [127.0.0.1]}", "validate", "-i", "-", "-o", "json")
		assert.Equal(t, 2, r.status)
		assert.Empty(t, r.hosts(t))
		assert.Contains(t, r.stdout, named)
	}
}

func TestValidateRefusesUpstreamSettingsOfTheWrongType(t *testing.T) {
	for setting, cause := range map[string]string{
		`kubelet: {config: {maxPods: "50"}}`:                                     "kubelet.config.maxPods takes the type int32, and not this string",
		`kubelet: {config: {failSwapOn: no}}`:                                    "kubelet.config.failSwapOn takes the type bool",
		`kubelet: {config: {syncFrequency: soon}}`:                               `invalid duration "soon"`,
		`kubeProxy: {config: {conntrack: {min: "1"}}}`:                           "kubeProxy.config.conntrack.min",
		`kubelet: {config: {maxPods: 50, evictionHard: {memory.available: 5%}}}`: "",
		`kubelet: {config: {maxpods: 50}}`:                                       `kubelet.config: unknown field "maxpods"`,
		`kubeProxy: {config: {conntrack: {maxPerCor: 0}}}`:                       `unknown field "conntrack.maxPerCor"`,
	} {
		r := yurtfleet(t.Context(), t, "cluster: {"+setting+"}\nhosts: {master: [127.0.0.1]}", "validate", "-i", "-")
		assert.Equal(t, cause == "", r.status == 0, setting)
		assert.Contains(t, r.stderr, cause)
	}
}

func TestNoMasterAnswers(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	inventory := switchedOff(t)
	for line, results := range map[string]string{
		"apply":               "m=unreachable c=unreachable e1=unreachable e2=unreachable",
		"init":                "m=unreachable",
		"join":                "c=unreachable e1=unreachable e2=unreachable",
		"reset --all --yes":   "m=unreachable c=unreachable e1=unreachable e2=unreachable",
		"reset -g edge --yes": "e1=unreachable e2=unreachable",
		"kubeconfig":          "",
	} {
		r := yurtfleet(t.Context(), t, "", append(strings.Fields(line), "-i", inventory, "-o", "json")...)
		assert.Equal(t, 1, r.status, line)
		assert.Equal(t, results, r.results(t), line)
	}
}

func TestVersion(t *testing.T) {
	assert.Regexp(t, `^yurtfleet \S+ \(defaults: Kubernetes [\d.]+, OpenYurt [\d.]+\)\n$`, yurtfleet(t.Context(), t, "", "version").stdout)
	assert.Regexp(t, `^{"type":"version","version":".+","kubernetes":"[\d.]+","openyurt":"[\d.]+"}\n$`, yurtfleet(t.Context(), t, "", "version", "-o", "json").stdout)
}

func TestMergeKubeconfig(t *testing.T) {
	path := write(t, "config", "")
	t.Setenv("KUBECONFIG", path)
	for _, entry := range [][2]string{{"work", "first"}, {"shops", "old"}, {"shops", "new"}} {
		name, value := entry[0], entry[1]
		var stderr strings.Builder
		require.NoError(t, (&app{stderr: &stderr}).mergeKubeconfig(&clientcmdapi.Config{
			CurrentContext: name,
			Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: "https://" + value}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: value}},
			Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		}))
		assert.Contains(t, stderr.String(), "use-context "+name)
	}
	merged, err := clientcmd.LoadFromFile(path)
	require.NoError(t, err)
	assert.Equal(t, "work", merged.CurrentContext, "the context in use stays")
	assert.Len(t, merged.Contexts, 2)
	for name, value := range map[string]string{"work": "first", "shops": "new"} {
		assert.Equal(t, "https://"+value, merged.Clusters[name].Server)
		assert.Equal(t, value, merged.AuthInfos[name].Token)
	}
}

func TestMergeKeepsAnotherClusterOfTheSameName(t *testing.T) {
	path := write(t, "config", "")
	t.Setenv("KUBECONFIG", path)
	for _, ca := range []string{"first", "second"} {
		require.NoError(t, (&app{stderr: io.Discard}).mergeKubeconfig(&clientcmdapi.Config{
			CurrentContext: "shops",
			Clusters:       map[string]*clientcmdapi.Cluster{"shops": {Server: "https://" + ca, CertificateAuthorityData: []byte(ca)}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"shops": {Token: ca}},
			Contexts:       map[string]*clientcmdapi.Context{"shops": {Cluster: "shops", AuthInfo: "shops"}},
		}))
	}
	merged, err := clientcmd.LoadFromFile(path)
	require.NoError(t, err)
	for name, ca := range map[string]string{merged.CurrentContext: "first", "shops": "second"} {
		assert.Equal(t, "https://"+ca, merged.Clusters[merged.Contexts[name].Cluster].Server)
		assert.Equal(t, ca, merged.AuthInfos[merged.Contexts[name].AuthInfo].Token)
	}
	assert.Len(t, merged.Contexts, 2)
}

func TestARevokedNameIsNoHosts(t *testing.T) {
	r := yurtfleet(t.Context(), t, "cluster: {revoked: [Till-7]}\nhosts: {master: [127.0.0.1], edge: [{name: till-7, address: 127.0.0.2}]}", "validate", "-i", "-")
	assert.Equal(t, 2, r.status)
	assert.Contains(t, r.stderr, "till-7 is revoked, and listed as a host")
}
