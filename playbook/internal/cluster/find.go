package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// Found is what was in the cluster when the run first looked.
type Found struct {
	// ID is the hash of its CA. It is empty if no cluster runs.
	ID string
	// Spec is what it is made of, and Version what its API server said.
	Spec     Spec
	Version  string
	Owned    Owned
	Denylist Denylist
	// BuiltRepository is OpenYurt's as the cluster was built with it, before any install.
	BuiltRepository string
	// Network is a foreign cluster's pod network, if a DaemonSet runs it.
	Network kube.Addon
	// Manager is yurt-manager's Deployment, wherever it is or will be.
	Manager                        kube.Workload
	HasForeignManager, HasOperator bool

	record map[string]string
}

// defaultFound returns the defaults, with yurt-manager in the namespace that its Raven controllers assume.
func defaultFound() Found {
	return Found{Manager: kube.Workload{Namespace: "kube-system", Name: "yurt-manager"}}
}

// FoundIn reads a cluster's record, which may be a backup's.
func FoundIn(record map[string]string) (found Found, err error) {
	found = defaultFound()
	if found.Spec, err = parseRecord[Spec](record[specKey], specFormat); err != nil {
		return found, err
	}
	return found, cmp.Or(found.readDenylist(record), found.readOwned(record))
}

func (f *Found) readDenylist(record map[string]string) (err error) {
	f.Denylist, err = parseRecord[Denylist](cmp.Or(record[denylistKey], "{}"), denylistFormat)
	return err
}

// readOwned reads the record of our OpenYurt installation, which may be unfinished.
func (f *Found) readOwned(record map[string]string) (err error) {
	f.record, f.BuiltRepository = record, f.Spec.OpenYurtRepository
	if f.Owned, err = parseRecord[Owned](cmp.Or(record[ownedKey], "{}"), ownedFormat); f.Owned.OpenYurt != "" {
		f.Spec.OpenYurt, f.Spec.OpenYurtRepository = f.Owned.OpenYurt, f.Owned.Repository
	}
	return err
}

// Find connects to a running cluster, and learns what it is made of: from our record, or else from the cluster itself.
func (c *Cluster) Find(ctx context.Context, access Access) (err error) {
	if err := c.Connect(ctx, access); err != nil {
		return err
	}
	live, found := c.live(), defaultFound()
	found.ID, found.Version, found.HasOperator = live.id, live.version, live.hasOperator
	if record := live.record[specKey]; record != "" {
		found.Spec, err = parseRecord[Spec](record, specFormat)
		live.spec.Store(new(found.Spec))
	} else {
		err = c.discover(ctx, &found)
	}
	if err == nil && access.Token != nil {
		err = c.inferFromToken(ctx, &found.Spec)
	} else if err == nil {
		err = c.findOpenYurt(ctx, &found)
	}
	err = cmp.Or(err, found.readDenylist(live.record))
	c.Found = found
	c.Wanted = c.AsFound()
	return err
}

// discover describes a cluster that something else built. What a worker has no use for is taken from the inventory.
func (c *Cluster) discover(ctx context.Context, found *Found) error {
	config, err := c.API().KubeadmConfig(ctx)
	if err != nil {
		return err
	}
	found.Spec = specOf(c.Inventory.Cluster)
	spec := &found.Spec
	spec.Foreign, spec.Kubernetes, spec.OpenYurt = true, found.Version, inventory.None
	// Its Corefile and its network policies may count on all queries going to CoreDNS's own pods.
	spec.NoEdgeDNS = c.Inventory.Cluster.Network.EdgeDNS == nil || !*c.Inventory.Cluster.Network.EdgeDNS
	spec.Name, spec.ImageRepository, spec.CoreDNSTag = cmp.Or(spec.Name, config.ClusterName), config.ImageRepository, config.DNS.ImageTag
	spec.PodCIDR, spec.ServiceCIDR = ipv4Range(config.Networking.PodSubnet), ipv4Range(config.Networking.ServiceSubnet)
	if c.Token() != nil { // which may not look at workloads
		spec.CNI = cmp.Or(spec.CNI, inventory.NoCNI)
		return nil
	}
	if spec.Endpoint == "" {
		server, err := c.API().AdvertisedServer(ctx)
		if err != nil {
			return hint.Add(err, "set cluster.endpoint to the API's address as the hosts reach it")
		}
		if spec.Endpoint, err = EndpointOf(server); err != nil {
			return err
		}
	}
	spec.CNI = inventory.NoCNI
	found.Network, err = c.API().PodNetwork(ctx)
	if strings.Contains(found.Network.Name, "flannel") {
		spec.CNI = inventory.Flannel
	}
	return err
}

// EndpointOf makes host:port of an API server's URL.
func EndpointOf(server string) (string, error) {
	parsed, err := url.Parse(server)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" {
		return "", fmt.Errorf("the API's address %q should look like https://203.0.113.10:6443", server)
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443")), nil
}

// ipv4Range returns the IPv4 range of a list, as a dual-stack cluster has two.
func ipv4Range(ranges string) string {
	for text := range strings.SplitSeq(ranges, ",") {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil && prefix.Addr().Is4() {
			return prefix.String()
		}
	}
	return ""
}

// findOpenYurt finds OpenYurt's version: in our record, or else from yurt-manager's image.
func (c *Cluster) findOpenYurt(ctx context.Context, found *Found) error {
	if err := found.readOwned(c.live().record); err != nil || found.Owned.OpenYurt != "" {
		return err
	}
	manager, err := c.API().FindDeployment(ctx, found.Manager.Name)
	if err != nil || manager.Name == "" {
		return err
	}
	found.Manager, found.HasForeignManager = manager.Workload, true
	name, _, _ := strings.Cut(manager.Images[0], "@")
	image, _ := artifact.ParseImage(name, "") // then its version is unknown
	spec := &found.Spec
	spec.OpenYurt, spec.OpenYurtRepository = kube.ReleaseOf(image.Version), strings.TrimSuffix(image.Name, "/yurt-manager")
	if artifact.IsVersion(spec.OpenYurt) {
		return nil
	}
	recent, err := c.API().Serves(ctx, recentAPI)
	spec.OpenYurt = "before 1.7"
	if recent {
		spec.OpenYurt = cmp.Or(c.Inventory.Cluster.OpenYurt, image.Version)
	}
	return err
}

// recentAPI is an API version that came with OpenYurt 1.7.
const recentAPI = "apps.openyurt.io/v1beta2"

// inferFromToken fills in the endpoint and OpenYurt's version from all that a token shows: its server, and the API's list of resources.
func (c *Cluster) inferFromToken(ctx context.Context, spec *Spec) error {
	// A cluster of ours without a load balancer keeps its made-up name, which kube-proxy needs mapped too.
	server := c.Token().Server
	if address, err := netip.ParseAddrPort(server); err != nil || spec.Foreign || spec.Endpoint != "" || spec.BindPort != int(address.Port()) {
		spec.Endpoint = server
	}
	recent, recentErr := c.API().Serves(ctx, recentAPI)
	some, err := c.API().Serves(ctx, "apps.openyurt.io/v1alpha1")
	switch asked := c.Inventory.Cluster; {
	case recentErr != nil || err != nil:
		return errors.Join(recentErr, err)
	case asked.OpenYurt == inventory.None && spec.Foreign, !some: // the definitions outlive an uninstall
		spec.OpenYurt = inventory.None
	case !recent:
		return hint.Add(errors.New("the cluster has an OpenYurt from before 1.7, which is not supported"),
			"upgrade it first")
	case !spec.HasOpenYurt():
		spec.OpenYurt = asked.WithDefaults().OpenYurt
	}
	return nil
}

// NetworkImages lists the images of a pod network that something else installed, as far as they can be fetched by name.
func (c *Cluster) NetworkImages(arch string) (images []artifact.Ref) {
	for _, name := range c.Found.Network.Images {
		if image, err := artifact.ParseImage(name, arch); err == nil && !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	return images
}
