package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// Flannel's chart takes a port that many applications want. A new cluster gets one among Kubernetes' own.
const (
	chartsFlannelHealthPort = 8081
	flannelHealthPort       = 10252
)

// A Spec is what a cluster was built with, or upgraded to. It is kept in the cluster, so that a
// setting that the inventory omits means "keep what runs".
type Spec struct {
	Format             int           `json:"format"`
	Name               string        `json:"name"`
	Kubernetes         string        `json:"kubernetes"`
	OpenYurt           string        `json:"openyurt"`
	Raven              string        `json:"raven,omitempty"`
	Endpoint           string        `json:"endpoint,omitempty"`
	BindPort           int           `json:"bindPort"`
	CNI                inventory.CNI `json:"cni"`
	PodCIDR            string        `json:"podCIDR"`
	NodeMaskSize       int           `json:"nodeMaskSize"`
	ServiceCIDR        string        `json:"serviceCIDR"`
	ImageRepository    string        `json:"imageRepository"`
	OpenYurtRepository string        `json:"openyurtRepository"`
	FlannelRepository  string        `json:"flannelRepository"`
	EtcdTag            string        `json:"etcdTag"`
	CoreDNSTag         string        `json:"corednsTag"`
	Containerd         string        `json:"containerd"`
	Runc               string        `json:"runc"`
	CNIPlugins         string        `json:"cniPlugins"`
	NoEdgeDNS          bool          `json:"noEdgeDNS,omitempty"`
	// EncryptsSecrets is true if the masters have a key of ours for the Secrets in etcd. Only a new cluster gets one.
	EncryptsSecrets bool `json:"encryptsSecrets,omitempty"`
	// FlannelHealthPort is 0 in a cluster that was built with the chart's own.
	FlannelHealthPort int `json:"flannelHealthPort,omitempty"`
	// Large is true once the cluster has had so many nodes that it needs other settings than the defaults.
	Large bool `json:"large,omitempty"`
	// Foreign is true if something else built the cluster. Then this is not kept, but found out by each run.
	Foreign bool `json:"-"`
}

// NewSpec describes a cluster that is yet to be built.
func NewSpec(settings inventory.Cluster) (Spec, error) {
	spec := specOf(settings.WithDefaults()).withSwitches(settings)
	release := spec.Release().Resolved()
	spec.ImageRepository, spec.OpenYurtRepository, spec.FlannelRepository = release.KubernetesRepository, release.OpenYurtRepository, release.FlannelRepository
	spec.EtcdTag, spec.CoreDNSTag = release.EtcdTag, release.CoreDNSTag
	spec.Containerd, spec.Runc, spec.CNIPlugins = release.Containerd, release.Runc, release.CNI
	spec.EncryptsSecrets = !HasOwnEncryption(settings.ControlPlane.APIServer)
	if release.Flannel {
		spec.FlannelHealthPort = flannelHealthPort
	}
	return spec, release.Check()
}

// FlannelHealth is the port on which our Flannel answers probes. It never moves, as no node was checked for another.
func (s Spec) FlannelHealth() int { return cmp.Or(s.FlannelHealthPort, chartsFlannelHealthPort) }

// withSwitches returns the spec with Raven and edge DNS on or off as the inventory says.
func (s Spec) withSwitches(asked inventory.Cluster) Spec {
	if on := asked.Raven; on != nil && *on {
		s.Raven = cmp.Or(s.Raven, artifact.RavenVersion)
	} else if on != nil {
		s.Raven = ""
	}
	if on := asked.Network.EdgeDNS; on != nil {
		s.NoEdgeDNS = !*on
	}
	return s
}

func specOf(c inventory.Cluster) Spec {
	return Spec{
		Format: specFormat, Name: c.Name, Kubernetes: c.Kubernetes, OpenYurt: c.OpenYurt, Endpoint: c.Endpoint, BindPort: c.BindPort,
		CNI: c.Network.CNI, PodCIDR: c.Network.PodCIDR, NodeMaskSize: c.Network.NodeMaskSize, ServiceCIDR: c.Network.ServiceCIDR,
		ImageRepository: c.ImageRepository, OpenYurtRepository: c.Images.OpenYurtRepository, FlannelRepository: c.Images.FlannelRepository,
		EtcdTag: c.Images.EtcdTag, CoreDNSTag: c.Images.CoreDNSTag, Containerd: c.ContainerdVersion,
	}
}

// Conflicts names each setting that asks a running cluster to be something else.
func (s Spec) Conflicts(settings inventory.Cluster) error {
	asked, switched := specOf(settings), s.withSwitches(settings)
	err := errors.Join(
		conflict("raven", onOrOff(switched.Raven != ""), onOrOff(s.Raven != "")),
		conflict("network.edgeDNS", onOrOff(!switched.NoEdgeDNS), onOrOff(!s.NoEdgeDNS)),
		conflict("name", asked.Name, s.Name),
		conflict("kubernetes", asked.Kubernetes, s.Kubernetes),
		conflict("openyurt", asked.OpenYurt, s.OpenYurt),
		conflict("endpoint", asked.Endpoint, s.Endpoint),
		conflict("bindPort", asked.BindPort, s.BindPort),
		conflict("network.cni", asked.CNI, s.CNI),
		conflict("network.podCIDR", asked.PodCIDR, s.PodCIDR),
		conflict("network.nodeMaskSize", asked.NodeMaskSize, s.NodeMaskSize),
		conflict("network.serviceCIDR", asked.ServiceCIDR, s.ServiceCIDR),
		conflict("imageRepository", asked.ImageRepository, s.ImageRepository),
		conflict("images.openyurtRepository", asked.OpenYurtRepository, s.OpenYurtRepository),
		conflict("images.flannelRepository", asked.FlannelRepository, s.FlannelRepository),
		conflict("containerd.version", asked.Containerd, s.Containerd),
		conflict("images.etcdTag", asked.EtcdTag, s.EtcdTag),
		conflict("images.corednsTag", asked.CoreDNSTag, s.Release().Resolved().CoreDNSTag),
	)
	if err != nil {
		return hint.Add(err,
			"leave these out to keep what runs; only versions, raven and edgeDNS can change, by apply, in a cluster that yurtfleet built")
	}
	return nil
}

func onOrOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}

func conflict[T comparable](key string, asked, running T) error {
	var unset T
	if asked == unset || asked == running {
		return nil
	}
	return fmt.Errorf("cluster.%s is %v, but the cluster runs with %s", key, asked, cmp.Or(fmt.Sprint(running), "none"))
}

// HasOpenYurt reports whether the cluster has OpenYurt, and is not plain Kubernetes.
func (s Spec) HasOpenYurt() bool { return s.OpenYurt != inventory.None }

// Release lists the artifacts of such a cluster.
func (s Spec) Release() artifact.Release {
	release := artifact.Release{
		Kubernetes: s.Kubernetes, KubernetesRepository: s.ImageRepository, EtcdTag: s.EtcdTag, CoreDNSTag: s.CoreDNSTag,
		OpenYurtRepository: s.OpenYurtRepository, Flannel: s.CNI == inventory.Flannel && !s.Foreign, FlannelRepository: s.FlannelRepository,
		Containerd: s.Containerd, Runc: s.Runc, CNI: s.CNIPlugins,
	}
	if s.HasOpenYurt() {
		release.OpenYurt, release.Raven = s.OpenYurt, s.Raven
	}
	return release
}

// DNSAddress returns the tenth address of the Services' range, as kubeadm does, or "" if the range is unknown.
func (s Spec) DNSAddress() string {
	services, err := netip.ParsePrefix(s.ServiceCIDR)
	if err != nil {
		return ""
	}
	address := services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address.String()
}

// APINameSuffix follows the cluster's name in APIName.
const APINameSuffix = ".yurtfleet.internal"

// APIName returns the name that stands in for a load balancer: each host's /etc/hosts maps it to the masters.
func (s Spec) APIName() string { return s.Name + APINameSuffix }

// APIEndpoint is the host:port at which nodes reach the API.
func (s Spec) APIEndpoint() string { return cmp.Or(s.Endpoint, s.AtPort(s.APIName())) }

// AtPort adds the API servers' port to an address.
func (s Spec) AtPort(address string) string {
	return net.JoinHostPort(address, strconv.Itoa(s.BindPort))
}
