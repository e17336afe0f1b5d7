// kubeadm and what it makes: kubeadm.sh, staticpod.sh and certificates.sh.

package script

import (
	"cmp"
	"strconv"
	"time"
)

// RunKubeadm runs kubeadm with the configuration on standard input.
func RunKubeadm(args ...string) Line { return call("run_kubeadm", args...) }

// TakeKubeadmConfig reads the configuration from standard input, and validates it.
func TakeKubeadmConfig() Line { return call("take_kubeadm_config") }

// StopKubeadm ends a kubeadm whose connection is gone.
func StopKubeadm() Line { return call("stop_kubeadm") }

// PrintSecrets prints "PATH BASE64" for each.
func PrintSecrets(paths ...string) Line { return call("print_secrets", paths...) }

// PreferLiveMaster puts a master that answers first in /etc/hosts. A worker gives no ownIP.
func PreferLiveMaster(port int, ownIP string) Line {
	return call("prefer_live_master", strconv.Itoa(port), cmp.Or(ownIP, "-"))
}

// UpgradeNode runs kubeadm upgrade node.
func UpgradeNode() Line { return call("upgrade_node") }

// UpgradeMaster runs kubeadm's upgrade of a master.
func UpgradeMaster() Line { return call("upgrade_master") }

// RefuseUpgraded fails if the references would downgrade the master.
func RefuseUpgraded() Line { return call("refuse_upgraded") }

// A StaticPod is a part of the control plane, in the runtime at Socket.
type StaticPod struct{ Name, Socket, Node string }

// RestoreStaticPod puts the manifest's reference back.
func RestoreStaticPod(pod StaticPod) Line { return call("restore_static_pod", pod.Name, pod.Socket) }

// RestartStaticPod stops the pod, which the kubelet starts anew.
func RestartStaticPod(pod StaticPod) Line { return call("restart_static_pod", pod.Name, pod.Socket) }

// RegenerateStaticPod has kubeadm write the manifest anew, after TakeKubeadmConfig.
func RegenerateStaticPod(pod StaticPod, limit time.Duration, phase ...string) Line {
	return call("regenerate_static_pod", append([]string{pod.Name, pod.Socket, pod.Node, seconds(limit)}, phase...)...)
}

// AwaitStaticPod waits until the pod passes its probes.
func AwaitStaticPod(pod StaticPod, limit time.Duration) Line {
	return call("await_static_pod", pod.Name, pod.Socket, pod.Node, seconds(limit))
}

// AwaitCurrentContainer waits until the running container is one that the current kubelet has asked for.
func AwaitCurrentContainer(pod StaticPod, limit time.Duration) Line {
	return call("await_kubelets_own", pod.Name, pod.Socket, seconds(limit))
}

// Certificates prints "NAME PATH BASE64" for each, and no key.
func Certificates() Line { return call("certificates") }

// RenewAPICertificate renews the API server's certificate. It needs TakeKubeadmConfig first.
func RenewAPICertificate() Line { return call("renew_api_certificate") }

// RenewMasterCertificates renews a master's certificates, and restarts nothing. It needs TakeKubeadmConfig first.
func RenewMasterCertificates(node string) Line { return call("renew_master_certificates", node) }

// PutKubeletKeys installs the kubelet's certificate and key from standard input.
func PutKubeletKeys() Line { return call("put_kubelet_keys") }

// RenewHubCertificate has the hub ask for a new one.
func RenewHubCertificate() Line { return call("renew_hub_certificate") }
