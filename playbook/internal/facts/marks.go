package facts

import (
	"encoding/json"
	"maps"

	"github.com/yurtfleet/yurtfleet/inventory"
)

// A MarkKey names something that the journal remembers about the host.
type MarkKey string

// The marks. Their names are part of the journal's format.
const (
	MarkName          MarkKey = "name"
	MarkRole          MarkKey = "role"
	MarkIP            MarkKey = "node-ip"
	MarkInterface     MarkKey = "node-interface" // which had that address
	MarkCRISocket     MarkKey = "cri-socket"
	MarkCgroupDriver  MarkKey = "cgroup-driver" // of a runtime that was there before us
	MarkSandboxImage  MarkKey = "sandbox-image" // which stays over upgrades
	MarkCluster       MarkKey = "cluster"       // the CA hash, once joined
	MarkClusterName   MarkKey = "cluster-name"
	MarkTransaction   MarkKey = "transaction"    // the id of the latest
	MarkAPIServer     MarkKey = "api-server"     // a master's own, as ip:port
	MarkEtcdAddress   MarkKey = "etcd-address"   // a master's, from just before it may be a member
	MarkPublicAddress MarkKey = "public-address" // what a master's certificate was made for
	MarkRouted        MarkKey = "routed"         // "yes" once the system pods have been restarted behind the hub
	MarkKubeadm       MarkKey = "kubeadm"        // the version that kubeadm has set the node up for
	MarkKubelet       MarkKey = "kubelet"        // these three are the versions that we have installed
	MarkContainerd    MarkKey = "containerd"
	MarkHub           MarkKey = "yurthub"
	MarkRaven         MarkKey = "raven"     // the version that a master is ready for
	MarkUpgrading     MarkKey = "upgrading" // the version that a master is bound to reach
	MarkAdopted       MarkKey = "adopted"   // the CA hash, on a node that something else joined
	// A host that has joined cannot tell whether its after hooks have run, so the debt is written down before.
	MarkAfterHooks   MarkKey = "after-hooks"
	MarkUpgradeHooks MarkKey = "upgrade-hooks"
)

// Marks are what the journal remembers. The key of the same name describes each field.
type Marks struct {
	Name, IP, Interface, CRISocket, CgroupDriver, SandboxImage, Cluster, ClusterName, Transaction       string
	APIServer, EtcdAddress, PublicAddress, Kubeadm, Kubelet, Containerd, Hub, Raven, Upgrading, Adopted string

	Role                                     inventory.Role
	Routed, OwesAfterHooks, OwesUpgradeHooks bool
	all                                      map[MarkKey]string
}

// ParseMarks fills in Marks from the journal's values. It keeps the map.
func ParseMarks(all map[MarkKey]string) Marks {
	return Marks{
		Name: all[MarkName], IP: all[MarkIP], Interface: all[MarkInterface], CRISocket: all[MarkCRISocket], CgroupDriver: all[MarkCgroupDriver],
		SandboxImage: all[MarkSandboxImage], Cluster: all[MarkCluster], ClusterName: all[MarkClusterName], Transaction: all[MarkTransaction],
		APIServer: all[MarkAPIServer], EtcdAddress: all[MarkEtcdAddress], PublicAddress: all[MarkPublicAddress], Kubeadm: all[MarkKubeadm],
		Kubelet: all[MarkKubelet], Containerd: all[MarkContainerd], Hub: all[MarkHub], Raven: all[MarkRaven],
		Upgrading: all[MarkUpgrading], Adopted: all[MarkAdopted], Role: inventory.Role(all[MarkRole]), Routed: all[MarkRouted] == "yes",
		OwesAfterHooks: all[MarkAfterHooks] == "owed", OwesUpgradeHooks: all[MarkUpgradeHooks] == "owed", all: all,
	}
}

// Get returns a mark's value, or "" if it is not set.
func (m Marks) Get(key MarkKey) string { return m.all[key] }

// With returns a copy that has the given marks too.
func (m Marks) With(changed map[MarkKey]string) Marks {
	all := map[MarkKey]string{}
	maps.Copy(all, m.all)
	maps.Copy(all, changed)
	return ParseMarks(all)
}

// Settings returns the settings that a component's manifest was made from. A damaged mark reads as none.
func (m Marks) Settings(component string) (settings inventory.Overlay) {
	_ = json.Unmarshal([]byte(m.all[MarkKey(component)]), &settings)
	return settings
}
