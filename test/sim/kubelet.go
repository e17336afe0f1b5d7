package sim

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/cert"
)

var labelsFlag = regexp.MustCompile(`--node-labels=([^ "]*)`)

// cluster returns the one whose CA the host has, or nil.
func (h *Host) cluster() *Cluster { return h.world.clusters[h.read(caFile)] }

// kubeletVersion goes by the program's content, which is its name and version.
func (h *Host) kubeletVersion() string {
	return strings.TrimPrefix(cmp.Or(h.read("/usr/local/bin/kubelet"), h.read("/usr/bin/kubelet")), "kubelet ")
}

func (h *Host) nodeName() string {
	certificates, err := cert.ParseCertsPEM([]byte(h.read(kubeletKeys)))
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(certificates[0].Subject.CommonName, "system:node:")
}

// kubeletStarts registers a Node that is missing, and reports.
func (h *Host) kubeletStarts() {
	c := h.cluster()
	if c == nil || !h.has(kubeletConf) || !h.units[kubeletUnit].active {
		return
	}
	h.register(nil)
	c.put("events", toObject("v1", "Event", &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: "default", Name: h.world.newID("event")},
		InvolvedObject: corev1.ObjectReference{Kind: "Node", Name: h.nodeName()}, Reason: "Starting", Source: corev1.EventSource{Component: "kubelet"},
	}))
	h.reportStatus()
}

func (h *Host) register(taints []corev1.Taint) {
	c, name := h.cluster(), h.nodeName()
	if c.get("nodes", "", name) != nil || slices.ContainsFunc(c.members, func(master *Host) bool { return !master.off && master.refuses(name) }) {
		return
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}}}
	for _, flag := range labelsFlag.FindAllStringSubmatch(h.read(kubeletFlags), -1) {
		maps.Copy(node.Labels, must(labels.ConvertSelectorToLabelsMap(flag[1])))
	}
	node.Spec.Taints, node.Spec.PodCIDR = taints, fmt.Sprintf("10.244.%d.0/24", h.memberID()%256)
	c.put("nodes", toObject("v1", "Node", node))
}

// reportStatus stands for the kubelet's heartbeat, and for the controller that misses it.
func (h *Host) reportStatus() {
	c := h.cluster()
	if c == nil {
		return
	}
	c.editNode(h.nodeName(), func(node *corev1.Node) {
		if h.off || !h.units[kubeletUnit].active {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Message: "Kubelet stopped posting node status."}}
			return
		}
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: h.Address}}
		node.Status.NodeInfo = corev1.NodeSystemInfo{MachineID: h.machineID(), BootID: h.bootID, KubeletVersion: "v" + h.kubeletVersion(), Architecture: "amd64"}
	})
}
