// Package writer writes new inventories: for inventory new, import and from-cluster.
//
// Its types hold only the values that those commands fill in. A field stands for the key of the same name,
// in any letter case. The key's spelling, order and description come from [inventory.Shape].
package writer

import "github.com/yurtfleet/yurtfleet/inventory"

// File is an inventory to be written. Zero values are left out.
type File struct {
	Cluster Cluster
	SSH     SSH
	Pools   map[string]struct{}
	Hosts   Hosts
}

// Cluster is the cluster section.
type Cluster struct {
	Name, Kubernetes, OpenYurt, Kubeconfig string
	Raven                                  bool
	Network                                Network
}

// Network is the pod and service network.
type Network struct{ CNI, PodCIDR, ServiceCIDR string }

// Hosts lists the hosts by role.
type Hosts struct{ Master, Cloud, Edge []Host }

// Host is one machine, or a range of them.
type Host struct {
	Name, Address, PublicAddress, NodeIP, NodeInterface string
	Arch, Pool, Site, Autonomy                          string
	Metered                                             bool
	Groups, Taints                                      []string
	Labels                                              map[string]string
	SSH                                                 SSH
}

// SSH is an ssh section.
type SSH struct {
	User, Key, Jump string
	Port            int
}

// Add appends a host, and declares its pool.
func (f *File) Add(role inventory.Role, h Host) {
	switch role {
	case inventory.Master:
		f.Hosts.Master = append(f.Hosts.Master, h)
	case inventory.Cloud:
		f.Hosts.Cloud = append(f.Hosts.Cloud, h)
	case inventory.Edge:
		f.Hosts.Edge = append(f.Hosts.Edge, h)
	}
	if h.Pool != "" {
		if f.Pools == nil {
			f.Pools = map[string]struct{}{}
		}
		f.Pools[h.Pool] = struct{}{}
	}
}

// FitNetwork widens the pod range if the default one is too small for that many hosts.
func (f *File) FitNetwork(hosts int) {
	switch {
	case hosts > 4096:
		f.Cluster.Network.PodCIDR = "10.128.0.0/9"
	case hosts > 256:
		f.Cluster.Network.PodCIDR = "10.128.0.0/12"
	}
}
