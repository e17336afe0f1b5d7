package kubeadm

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/testdata/golden"
	"github.com/yurtfleet/yurtfleet/templates"
)

func TestConfigs(t *testing.T) {
	base := config{
		Name: "007", CRISocket: facts.ContainerdSocket, Timeout: "4m0s", Taints: []corev1.Taint{},
		KubeletArgs: map[string]string{"node-ip": "10.0.0.1"},
	}
	first, worker := base, base
	first.AdvertiseAddress, first.BindPort = "10.0.0.1", 6443
	first.Cluster = newClusterConfig(&cluster.Cluster{
		Inventory: &inventory.Inventory{Cluster: inventory.Cluster{
			ControlPlane: inventory.ControlPlane{
				Kubeadm: inventory.Overlay{
					"apiServer":  map[string]any{"certSANs": []any{"api.test"}},
					"networking": map[string]any{"dnsDomain": "shops.test"},
				},
				APIServer: inventory.Args{"event-ttl": "2h", "odd": "no: \"x\" #y"}, ControllerManager: inventory.Args{"v": "2"},
				Etcd: inventory.Args{"heartbeat-interval": "200"},
			},
			KubeProxy: inventory.Overlay{"mode": "nftables"},
		}},
		Wanted: cluster.Wanted{Spec: cluster.Spec{
			Name: "shops", Kubernetes: "1.34.3", BindPort: 6443, PodCIDR: "10.244.0.0/16", NodeMaskSize: 24, ServiceCIDR: "10.96.0.0/12",
			ImageRepository: "images.test/k8s", EtcdTag: "3.6.5-0", CoreDNSTag: "v1.12.1",
		},
			Masters: []cluster.Master{{Address: "10.0.0.1", PublicAddress: "203.0.113.1"}}},
	}, "yurtfleet: 007")
	worker.Discovery, worker.Token = discoveryPath, "abcdef.0123456789abcdef"
	master := worker
	master.AdvertiseAddress, master.BindPort = "10.0.0.1", 6443
	worker.Taints, worker.IgnorePreflightErrors = []corev1.Taint{joiningTaint()}, []string{"Swap"}

	for name, c := range map[string]config{"init.yaml": first, "join.yaml": worker, "join-master.yaml": master} {
		golden.Check(t, name, templates.Render("configs/kubeadm.yaml", c))
	}
}
