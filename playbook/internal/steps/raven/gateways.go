package raven

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
)

// A layout is the wanted Gateways, and the Gateway of each node. A node that is in none dials the masters by itself.
type layout struct {
	gateways map[string]kube.Gateway
	members  map[string]string
}

// layoutOf returns one Gateway for the cloud, and one for each pool whose hosts are all in one site.
// A Gateway carries its members' logs and exec, and a Node's labels are its own word. So it goes by the inventory, and no Node that this lacks gets a part.
func layoutOf(hosts []inventory.Host, masters []cluster.Master, nodes []*corev1.Node, found map[string]kube.Gateway) layout {
	l := layout{gateways: map[string]kube.Gateway{}, members: map[string]string{}}
	sites, listed, hasUnnamed := map[string][]string{}, map[string]inventory.Host{}, map[string]bool{}
	for _, h := range hosts {
		listed[h.Name], hasUnnamed[h.Pool] = h, hasUnnamed[h.Pool] || h.Name == ""
		if !slices.Contains(sites[h.Pool], h.Site) {
			sites[h.Pool] = append(sites[h.Pool], h.Site)
		}
	}
	cloud := kube.Gateway{ExposeType: "PublicIP"}
	cloud.Proxy.HTTPSPort = "10250"
	for _, object := range slices.SortedFunc(slices.Values(nodes), func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) }) {
		pool := object.Labels[kube.PoolLabel]
		host, isListed := listed[object.Name]
		// It may be another inventory's, or that of a host which has not told its name. Then it keeps what it has.
		mayBeKnown := !isListed && (sites[pool] == nil || hasUnnamed[pool])
		isEndpoint := slices.ContainsFunc(found[pool].Endpoints, func(e kube.GatewayEndpoint) bool { return e.NodeName == object.Name })
		switch i := slices.IndexFunc(masters, func(m cluster.Master) bool { return m.Name == object.Name }); {
		case i >= 0:
			cloud.Endpoints = append(cloud.Endpoints, kube.GatewayEndpoint{NodeName: object.Name, Type: "proxy", PublicIP: cmp.Or(masters[i].PublicIP, kube.InternalIP(object))})
			l.members[object.Name] = cluster.CloudGateway
		case host.Role == inventory.Cloud && object.Labels[kube.EdgeLabel] == "false", mayBeKnown && object.Labels[kube.GatewayLabel] == cluster.CloudGateway:
			l.members[object.Name] = cluster.CloudGateway
		case isListed && host.Pool == pool && len(sites[pool]) == 1 && sites[pool][0] != "", mayBeKnown && isEndpoint && pool != cluster.CloudGateway:
			gateway := l.gateways[pool]
			gateway.Proxy.Replicas = 1
			gateway.Endpoints = append(gateway.Endpoints, kube.GatewayEndpoint{NodeName: object.Name, Type: "proxy", UnderNAT: true})
			l.gateways[pool], l.members[object.Name] = gateway, pool
		}
	}
	cloud.Proxy.Replicas = len(cloud.Endpoints)
	l.gateways[cluster.CloudGateway] = cloud
	return l
}

// changes lists the Gateways to write or delete, and the Nodes to label. A label that names someone else's Gateway stays.
func (l layout) changes(found map[string]kube.Gateway, nodes []*corev1.Node) (gateways, relabelled []string) {
	all := maps.Clone(l.gateways)
	if all == nil {
		all = map[string]kube.Gateway{}
	}
	maps.Copy(all, found)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !reflect.DeepEqual(l.gateways[name], found[name]) {
			gateways = append(gateways, name)
		}
	}
	for _, object := range nodes {
		label := object.Labels[kube.GatewayLabel]
		if _, isOurs := all[label]; label != l.members[object.Name] && (isOurs || label == "") {
			relabelled = append(relabelled, object.Name)
		}
	}
	return gateways, relabelled
}

// Arrange makes the Gateways, and the Nodes' labels, match the pools and the masters. The hosts have the names that the run knows.
func Arrange(hosts []inventory.Host) cluster.Step {
	wanted := func(c *cluster.Cluster) layout { return layoutOf(hosts, c.Masters, c.Nodes(), c.Facts.Edge.Gateways) }
	return cluster.Step{
		Name:  "arrange-gateways",
		Retry: cluster.WebhookRetry(),
		Check: func(c *cluster.Cluster) playbook.Change {
			gateways, nodes := wanted(c).changes(c.Facts.Edge.Gateways, c.Nodes())
			return playbook.ChangeIf(isOn(c) && (gateways != nil || nodes != nil || !c.Facts.Edge.RavenIsNodeLocal), "%d gateways, %d nodes", len(gateways), len(nodes))
		},
		Apply: func(ctx context.Context, c *cluster.Cluster) error {
			if err := arrange(ctx, c, wanted(c), c.Facts.Edge.Gateways); err != nil {
				return err
			}
			// Each master keeps its server's port to itself.
			return c.Within(ctx, "yurt-manager to make Raven's Service", func(ctx context.Context) error { return c.API().MakeNodeLocal(ctx, cluster.RavenService()) })
		},
	}
}

func arrange(ctx context.Context, c *cluster.Cluster, l layout, found map[string]kube.Gateway) error {
	api := c.API()
	gateways, nodes := l.changes(found, c.Nodes())
	err := kube.Each(ctx, nodes, func(ctx context.Context, name string) error {
		var label *string
		if gateway, isMember := l.members[name]; isMember {
			label = &gateway
		}
		if err := api.Nodes.Label(ctx, name, map[string]*string{kube.GatewayLabel: label}); err != nil {
			return fmt.Errorf("label the Node %s: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return kube.Each(ctx, gateways, func(ctx context.Context, name string) (err error) {
		if gateway, stays := l.gateways[name]; stays {
			err = api.PutGateway(ctx, name, gateway)
		} else {
			err = api.DeleteGateway(ctx, name)
		}
		if err != nil {
			return fmt.Errorf("the Gateway %s: %w", name, err)
		}
		return nil
	})
}
