package sim

import "fmt"

// BuildWithKubeadm makes a cluster of the hosts as a person would, with packages and no yurtfleet.
func (w *World) BuildWithKubeadm(version string, master *Host, workers ...*Host) {
	w.t.Helper()
	w.mutex.Lock()
	config := kubeadmConfig{KubernetesVersion: version, ControlPlaneEndpoint: master.Address + ":6443"}
	config.clusterText = fmt.Sprintf(`{clusterName: kubernetes, kubernetesVersion: v%s, controlPlaneEndpoint: %q, imageRepository: registry.k8s.io,
		networking: {podSubnet: 10.244.0.0/16, serviceSubnet: 10.96.0.0/12}}`, version, config.ControlPlaneEndpoint)
	master.installPackages(version)
	err := master.kubeadmInit(config)
	w.mutex.Unlock()
	if err != nil {
		w.t.Fatal(err)
	}
	for _, h := range workers {
		h.JoinWithKubeadm(master)
	}
}

// JoinWithKubeadm makes the host a worker of the master's cluster, with packages and no yurtfleet.
func (h *Host) JoinWithKubeadm(master *Host) {
	defer h.world.lock()()
	h.installPackages(master.cluster().version)
	h.write(caFile, master.read(caFile))
	h.becomeNode(kubeadmConfig{})
}

func (h *Host) installPackages(version string) {
	h.write("/usr/bin/kubelet", "kubelet "+version)
	h.write(unitFolder+kubeletUnit, "from a package")
	h.write(unitFolder+runtimeUnit, "from a package")
	h.units[kubeletUnit], h.units[runtimeUnit] = unit{enabled: true}, unit{active: true, enabled: true}
}
