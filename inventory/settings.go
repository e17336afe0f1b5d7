package inventory

// Args are a program's flags, by name without the dashes.
type Args map[string]string

// ControlPlane holds settings for what kubeadm runs on masters.
type ControlPlane struct {
	Kubeadm                                       Overlay // ClusterConfiguration fields
	APIServer, ControllerManager, Scheduler, Etcd Args
}

// Kubelet holds a host's settings for its kubelet.
type Kubelet struct {
	Config Overlay // KubeletConfiguration fields
	Args   Args
}

// Swap says what becomes of a host's swap.
type Swap string

// What can become of swap.
const (
	SwapOff  Swap = "off"
	SwapKeep Swap = "keep"
)

// Firewall says what is done about ports that firewalld or ufw keeps closed.
type Firewall string

// What can be done about closed ports.
const (
	FirewallCheck  Firewall = "check"
	FirewallOpen   Firewall = "open"
	FirewallIgnore Firewall = "ignore"
)

// Restart says which of a node's running containers are restarted, so that they go through its new hub.
type Restart string

// What can be restarted.
const (
	RestartSystem Restart = "system" // those of host-network DaemonSets
	RestartAll    Restart = "all"
	RestartNone   Restart = "none"
)

func restartChoices() []Restart { return []Restart{RestartSystem, RestartAll, RestartNone} }
