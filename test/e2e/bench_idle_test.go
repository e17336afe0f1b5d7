//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/yurtfleet/yurtfleet/test/bench"
	"github.com/yurtfleet/yurtfleet/test/kubelets"
)

const (
	defaultNode, meteredNode = "edge-1", "edge-2"
	meteredEntry             = "name: " + meteredNode + ","

	month      = 30 * 24 * time.Hour
	idleWindow = 10 * time.Minute

	shopCount, flappingShops = 300, 20

	// meter counts whole IP packets. With one segment to a packet, each has its own headers, as on a wire.
	meter = `ip link set eth0 gso_max_segs 1; nft 'table ip uplink {
		chain down { type filter hook prerouting priority -400; iifname eth0 counter; }
		chain up { type filter hook postrouting priority 400; oifname eth0 counter; }
	}'`
	// readMeters prints the bytes in and out, and then the ticks of each loop's processes, with those that have ended.
	readMeters = `nft list table ip uplink | awk '/counter/ { print $NF }'
		for unit in keeper bridge; do
			for process in $(grep -ls "yurtfleet-$unit.service" /proc/[0-9]*/cgroup); do cat "${process%cgroup}stat" || true; done |
				awk '{ ticks += $14 + $15 + $16 + $17 } END { print ticks + 0 }'
		done`
)

// A usage is what a node has spent in some time.
type usage struct {
	took                     time.Duration
	in, out                  float64
	keeperTicks, bridgeTicks float64
}

func (u usage) bytes() float64 { return u.in + u.out }

// monthly is the MB a month at that rate.
func (u usage) monthly(bytes float64) float64 { return bytes / 1e6 * float64(month) / float64(u.took) }

// percent is the share of a core. A tick is a hundredth of a second.
func (u usage) percent(ticks float64) float64 { return ticks / u.took.Seconds() }

// usageDuring returns that of both edge nodes.
func (l *lab) usageDuring(b *testing.B, work func()) map[string]usage {
	read := func() map[string]usage {
		meters := map[string]usage{}
		for _, host := range []string{defaultNode, meteredNode} {
			var u usage
			_, err := fmt.Sscan(l.sh(b, host, readMeters), &u.in, &u.out, &u.keeperTicks, &u.bridgeTicks)
			require.NoError(b, err)
			require.Positive(b, u.keeperTicks, "no keeper was found")
			meters[host] = u
		}
		return meters
	}
	started, before := time.Now(), read()
	work()
	took, used := time.Since(started), read()
	for host, u := range used {
		first := before[host]
		used[host] = usage{took, u.in - first.in, u.out - first.out, u.keeperTicks - first.keeperTicks, u.bridgeTicks - first.bridgeTicks}
	}
	return used
}

// BenchmarkIdleNode has a default and a metered edge node in one cluster: first alone, and then among simulated shops.
func BenchmarkIdleNode(b *testing.B) {
	for _, cni := range []string{"bridge", "flannel"} {
		b.Run(cni, func(b *testing.B) {
			if cni == "flannel" {
				requireFlannel(b)
			}
			l := newLab(b, "--cloud", "0", "--cni", cni)
			l.requireOpenYurt(b)
			l.keepEdit(b, meteredEntry, meteredEntry+" metered: true,", "cni: "+cni, "podCIDR: 10.128.0.0/13, cni: "+cni)
			l.run(b, 0, "apply")
			for _, host := range []string{"master-1", defaultNode, meteredNode} {
				l.sh(b, host, meter)
			}
			l.usageDuring(b, func() {}) // fails now rather than in ten minutes
			b.ReportMetric(0, "ns/op")
			compareAmongShops(b, l, compareIdleNodes(b, l, cni))
		})
	}
}

func compareIdleNodes(b *testing.B, l *lab, cni string) map[string]usage {
	time.Sleep(idleWindow) // by then, the watches that saw the cluster being built have been renewed
	idle := l.usageDuring(b, func() { time.Sleep(idleWindow) })
	l.requireNodes(b, "master-1", defaultNode, meteredNode)
	fmt.Printf("\nten idle minutes of an edge node, with %s\n", cni)
	for _, host := range []string{defaultNode, meteredNode} {
		u := idle[host]
		fmt.Printf("  %-8s %4.0f MB a month, %.0f in and %.0f out; of a core, the keeper %.3f%% and the bridge's loop %.3f%%\n",
			kindOf(host), u.monthly(u.bytes()), u.monthly(u.in), u.monthly(u.out), u.percent(u.keeperTicks), u.percent(u.bridgeTicks))
	}
	u := idle[meteredNode]
	bench.AtMost("MB a month, metered", u.monthly(u.bytes()), 200)
	bench.AtMost("the keeper's percent of a core", u.percent(max(u.keeperTicks, idle[defaultNode].keeperTicks)), 0.1)
	return idle
}

func kindOf(host string) string {
	if host == meteredNode {
		return "metered"
	}
	return "default"
}

// compareAmongShops finds what another shop's outage costs each node, with yurtfleet's slices and with Kubernetes' own.
func compareAmongShops(b *testing.B, l *lab, idle map[string]usage) {
	shops := l.simulateShops(b)
	report := func(slices string) {
		shops.expose(b)
		used := l.usageDuring(b, func() { shops.flap(b) })
		fmt.Printf("\nSIMULATED: among %d shops, each with a pod behind two Services; %d lose their link once; %s\n", shopCount, flappingShops, slices)
		for _, host := range []string{defaultNode, meteredNode} {
			u, alone := used[host], idle[host].monthly(idle[host].bytes())
			outage := (u.bytes() - idle[host].bytes()*float64(u.took)/float64(idle[host].took)) / flappingShops
			fmt.Printf("  %-8s %5.0f MB a month at this rate; %.1f kB for each outage; %.0f MB a month if each shop has one a day\n",
				kindOf(host), u.monthly(u.bytes()), outage/1e3, alone+outage/1e6*shopCount*30)
		}
	}
	report("10 endpoints to a slice")

	l.edit(b, "  name: lab\n", "  name: lab\n  controllerManager: {args: {max-endpoints-per-slice: 100}}\n")
	l.run(b, 0, "apply", "--group", "master")
	l.kubectl(b, "delete services till stock")
	report("Kubernetes' 100 endpoints to a slice")
}

// simulatedShops have one box each, which is a simulated kubelet.
type simulatedShops struct {
	*lab
	kubelets *kubelets.Fleet
	names    []string
}

func (l *lab) simulateShops(b *testing.B) simulatedShops {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(l.sh(b, "master-1", "cat /etc/kubernetes/admin.conf")))
	require.NoError(b, err)
	config.Dial = func(context.Context, string, string) (net.Conn, error) {
		return l.dialer(b, l.setting("master-1, address")+":6443")()
	}
	config.QPS = -1
	shops := simulatedShops{lab: l}
	shops.kubelets, err = kubelets.Start(b.Context(), config)
	require.NoError(b, err)
	var nodes []*corev1.Node
	for i := range shopCount {
		name := fmt.Sprintf("shop-%d", i+1)
		shops.names = append(shops.names, name)
		nodes = append(nodes, kubelets.EdgeNode(name, name, fmt.Sprintf("172.16.%d.%d", i/250, i%250+1), "v1.34.3"))
	}
	require.NoError(b, shops.kubelets.Register(b.Context(), nodes...))
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(metav1.NamespaceDefault)
	for _, name := range shops.names {
		_, err := pods.Create(b.Context(), &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "till-" + name, Labels: map[string]string{"app": "till"}},
			Spec:       corev1.PodSpec{NodeName: name, Containers: []corev1.Container{{Name: "till", Image: "lab.invalid/busybox:1"}}},
		}, metav1.CreateOptions{})
		require.NoError(b, err)
	}
	return shops
}

// expose puts the pods behind both Services, and waits until the real nodes have heard of that.
func (s simulatedShops) expose(b *testing.B) {
	for _, service := range []string{"till", "stock"} {
		s.kubectl(b, "expose pod till-shop-1 --port 80 --name "+service)
		s.kubectl(b, "annotate service "+service+" "+topology+"=openyurt.io/nodepool")
	}
	s.awaitReadyEndpoints(b, shopCount)
	time.Sleep(30 * time.Second)
}

func (s simulatedShops) awaitReadyEndpoints(b *testing.B, count int) {
	const readiness = kubectl + "get endpointslices -l app=till -o jsonpath={..conditions.ready}"
	s.await(b, "master-1", fmt.Sprintf(`sleep 2; test "$(%s | grep -o true | wc -l)" = %d`, readiness, 2*count))
}

// flap cuts some shops off, one after the other, until the cloud has given them all up. Then they come back in the same way.
func (s simulatedShops) flap(b *testing.B) {
	inTurn := func(change func(...string)) {
		for i := range flappingShops {
			change(s.names[i*shopCount/flappingShops])
			time.Sleep(2 * time.Second)
		}
	}
	inTurn(s.kubelets.Cut)
	s.awaitReadyEndpoints(b, shopCount-flappingShops)
	inTurn(s.kubelets.Heal)
	s.awaitReadyEndpoints(b, shopCount)
	time.Sleep(10 * time.Second) // for the Nodes' taints
}
