package gather

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// FindCluster connects to the cluster that the masters run, or returns fleet.ErrNoCluster.
func (g *Gatherer) FindCluster(ctx context.Context) error {
	members, err := g.Members()
	if err != nil {
		return err
	}
	return g.FindThrough(ctx, members)
}

// AwaitCluster is FindCluster for masters that have just been mended, whose API may take a while.
func (g *Gatherer) AwaitCluster(ctx context.Context) error {
	for deadline := time.Now().Add(g.Cluster.ReadyTimeout); ; {
		err := g.FindCluster(ctx)
		if !IsStarting(err) || time.Now().After(deadline) {
			return err
		}
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// IsStarting reports whether an API server that is down, or still starting, would give this error.
func IsStarting(err error) bool { return kube.IsTransient(err) || apierrors.IsForbidden(err) }

// FindThrough goes by the inventory's kubeconfig, or else through these masters. It makes sure that the cluster is the inventory's.
func (g *Gatherer) FindThrough(ctx context.Context, masters fleet.Hosts) error {
	c := g.Cluster
	kubeconfig, err := g.kubeconfig(masters)
	if err != nil {
		return err
	}
	lock := func(ctx context.Context) error { return lockInOrder(ctx, masters) }
	if err := c.Find(ctx, cluster.Access{Kubeconfig: kubeconfig, Dial: g.DialAPI, HasMasters: len(masters) > 0, LockMasters: lock}); err != nil {
		return err
	}
	if g.DialAPI == nil && len(masters) > 0 && masters[0].ClusterID() != c.Found.ID {
		return fleet.Refuse(fmt.Errorf("cluster.kubeconfig is for another cluster than the one that %s runs", masters[0]))
	}
	if c.Name != "" && c.Name != c.Spec.Name {
		return fleet.OtherCluster(c.Name, c.Spec.Name, "the API")
	}
	return nil
}

// kubeconfig also sets DialAPI, if the kubeconfig is a master's.
func (g *Gatherer) kubeconfig(masters fleet.Hosts) (*clientcmdapi.Config, error) {
	if path := g.Cluster.Inventory.Cluster.Kubeconfig; path != "" {
		kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
		if err != nil {
			return nil, fleet.Refuse(fmt.Errorf("cluster.kubeconfig: %w", err))
		}
		return kubeconfig, nil
	}
	if len(masters) == 0 {
		return nil, fleet.ErrNoCluster
	}
	valid := masters.Where(func(h *fleet.Host) bool { return !facts.HasExpired(h.Facts.APICertificate) })
	if len(valid) == 0 {
		return nil, hint.Add(errors.New("the API's certificate has expired"), "yurtfleet certs renew")
	}
	var servers []node.APIServer
	for _, h := range valid {
		servers = append(servers, node.APIServer{Master: h.Node, Address: h.APIServer()})
	}
	g.DialAPI = node.DialAny(servers...)
	return valid[0].AdminKubeconfig()
}

// PublicIPs returns the masters with their public addresses resolved.
func PublicIPs(ctx context.Context, masters []cluster.Master) ([]cluster.Master, error) {
	masters = slices.Clone(masters)
	for i, master := range masters {
		if master.PublicAddress == "" {
			continue
		}
		ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip4", master.PublicAddress)
		if err != nil {
			return nil, fmt.Errorf("find an IPv4 address for the publicAddress of %s: %w", master.Name, err)
		}
		masters[i].PublicIP = slices.MinFunc(ips, netip.Addr.Compare).Unmap().String()
	}
	return masters, nil
}
