package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/claimed"
	"github.com/yurtfleet/yurtfleet/templates"
)

const (
	// RavenDNS is the address, on each master, at which the nodes' names resolve to Raven.
	RavenDNS = "127.0.0.153"
	// CloudGateway has the masters and the cloud nodes. No pool's name has a dot.
	CloudGateway = "yurtfleet.cloud"
	// RavenIPsFlag adds addresses to the certificate of Raven's server.
	RavenIPsFlag = "--server-cert-ips="
)

// EdgeFacts are about what makes a site work behind NAT, and without the cloud.
type EdgeFacts struct {
	DNS, NodePolicy, Raven kube.Presence
	DNSDaemon              kube.Daemon
	// CoreDNSIsPlaced is false if the cluster's own may be put on an edge node, where others cannot reach it.
	CoreDNSIsPlaced bool

	HasRavenChart, RavenIsNodeLocal bool
	Gateways                        map[string]kube.Gateway
	// RavenIPs is the value of the servers' RavenIPsFlag.
	RavenIPs string
}

// EdgeDNS is the DaemonSet that answers on each edge node.
func EdgeDNS() kube.Workload { return kube.Workload{Namespace: "kube-system", Name: "edge-dns"} }

// RavenChart is the release that runs Raven's servers.
func RavenChart() kube.Workload { return kube.Workload{Namespace: "kube-system", Name: "raven-agent"} }

// RavenService is the Service through which the API servers reach Raven's servers. yurt-manager makes it.
func RavenService() kube.Workload {
	return kube.Workload{Namespace: "kube-system", Name: "x-raven-proxy-internal-svc"}
}

// RavenServers is the chart's DaemonSet.
func RavenServers() kube.Workload {
	return kube.Workload{Namespace: "kube-system", Name: "raven-agent-ds"}
}

// RavenIPs lists the masters' public addresses, with commas. Behind NAT a server does not know
// the one that it is dialled at, and a client accepts no certificate without it.
func (c *Cluster) RavenIPs() string {
	var ips []string
	for _, master := range c.Masters {
		if master.PublicIP != "" {
			ips = append(ips, master.PublicIP)
		}
	}
	slices.Sort(ips)
	return strings.Join(slices.Compact(ips), ",")
}

// DeploysRavenChart reports whether Raven's servers are missing, or made for other addresses.
func (c *Cluster) DeploysRavenChart() bool {
	return c.KeepsEdge() && c.Spec.Raven != "" && (!c.Facts.Edge.HasRavenChart || c.Facts.Edge.RavenIPs != c.RavenIPs())
}

// KeepsEdge reports whether this run manages edge DNS and Raven.
func (c *Cluster) KeepsEdge() bool {
	return c.Spec.HasOpenYurt() && !c.Operator && c.Token() == nil && (!c.Spec.Foreign || c.Inventory.Cluster.Network.EdgeDNS != nil)
}

// Domain returns the cluster's DNS domain.
func (c *Cluster) Domain(ctx context.Context) (string, error) {
	config, err := c.API().KubeadmConfig(ctx)
	return cmp.Or(config.Networking.DNSDomain, "cluster.local"), err
}

// WantedEdgeDNS renders the edge nodes' DNS with that domain, and the stub domains of the cluster's CoreDNS.
func (c *Cluster) WantedEdgeDNS(ctx context.Context) (kube.Manifest, error) {
	var domain, corefile string
	group, ctx := errgroup.WithContext(ctx)
	ask(ctx, group, &domain, c.Domain)
	ask(ctx, group, &corefile, func(ctx context.Context) (string, error) { return c.API().ReadConfig(ctx, DNS().Name, "Corefile") })
	err := group.Wait()
	return c.EdgeDNSManifest(domain, stubDomains(corefile, domain)...), err
}

// EdgeDNSManifest renders the edge nodes' DNS. To remove its objects, any domain will do.
func (c *Cluster) EdgeDNSManifest(domain string, stubs ...StubDomain) kube.Manifest {
	return kube.Manifest(templates.Render("cluster/edge-dns.yaml", struct {
		Address, Domain, Image, KeeperFolder string
		Stubs                                []StubDomain
	}{c.Spec.DNSAddress(), domain, c.Spec.Release().CoreDNS("").Image(), claimed.KeeperFolder, stubs}))
}

// PoolPermit is the label that lets a node change its own pool.
const PoolPermit = "yurtfleet.io/may-change-pool"

// NodePolicy returns the admission policies that keep a node from another's certificate, and from another pool.
func NodePolicy() kube.Manifest {
	return kube.Manifest(templates.Render("cluster/node-policy.yaml", struct {
		Permit string
		Labels []string
	}{PoolPermit, []string{kube.PoolLabel, kube.DesiredPoolLabel, kube.GatewayLabel, PoolPermit}}))
}

// KeepsNodePolicy reports whether this run manages that. Under someone else's yurt-manager, a foreign cluster's hubs may need what it refuses.
func (c *Cluster) KeepsNodePolicy() bool {
	return c.Spec.HasOpenYurt() && !c.Operator && c.Token() == nil && (!c.Spec.Foreign || c.OwnsManager())
}

// RavenManifest renders the objects that Raven needs besides its chart.
func (c *Cluster) RavenManifest() kube.Manifest {
	release := c.Spec.Release()
	return kube.Manifest(templates.Render("cluster/raven.yaml", struct{ Image, DNSImage, DNSAddress, CloudGateway string }{
		release.RavenImage("").Image(), release.CoreDNS("").Image(), RavenDNS, CloudGateway,
	}))
}

func (c *Cluster) observeEdge(ctx context.Context, group *errgroup.Group, facts *EdgeFacts) {
	api := c.API()
	if c.KeepsNodePolicy() {
		askAbout(ctx, group, &facts.NodePolicy, api.Find, NodePolicy())
	}
	if !c.KeepsEdge() {
		return
	}
	ask(ctx, group, &facts.DNS, func(ctx context.Context) (kube.Presence, error) {
		wanted, err := c.WantedEdgeDNS(ctx)
		if err != nil {
			return kube.Absent, err
		}
		return api.Find(ctx, wanted)
	})
	askAbout(ctx, group, &facts.DNSDaemon, api.Daemon, EdgeDNS())
	if c.Spec.Foreign {
		return
	}
	askAbout(ctx, group, &facts.Raven, api.Find, c.RavenManifest())
	if c.Spec.Raven != "" {
		askAbout(ctx, group, &facts.HasRavenChart, api.HasRelease, RavenChart())
		askAbout(ctx, group, &facts.RavenIsNodeLocal, api.IsNodeLocal, RavenService())
		ask(ctx, group, &facts.RavenIPs, func(ctx context.Context) (string, error) { return api.DaemonFlag(ctx, RavenServers(), RavenIPsFlag) })
		ask(ctx, group, &facts.Gateways, api.Gateways)
	}
}
