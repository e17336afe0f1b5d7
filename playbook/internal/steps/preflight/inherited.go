package preflight

import (
	"context"
	"errors"
	"fmt"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
)

// RequireNode refuses a host that is not a node of this cluster. It fetches nothing.
func RequireNode() node.Step {
	return node.Step{
		Name:    "check-node",
		Passive: true,
		Check:   func(*node.Node) playbook.Change { return playbook.Change{Summary: "check that it is this cluster's"} },
		Apply: func(_ context.Context, n *node.Node) error {
			if err := errors.Join(n.CheckUnique(), checkOwner(n)); err != nil {
				return err
			}
			switch _, err := n.FindRuntime(); {
			case !n.IsNode():
				return hint.Add(errors.New("the host is not a node of the cluster"), "yurtfleet join makes it one")
			case n.Facts.Resetting:
				return hint.Add(errors.New("its reset was not finished"), "run that again")
			default:
				return errors.Join(checkName(n), checkInherited(n), err)
			}
		},
	}
}

// checkInherited compares the inventory with what something else has made of the host.
func checkInherited(n *node.Node) error {
	isMaster := n.APIServer() != ""
	switch {
	case !n.IsInherited():
		if n.IsMaster() && !n.HasJoined() && n.Cluster.Spec.Foreign {
			return hint.Add(errors.New("yurtfleet adds no master to a cluster that it did not build"),
				"join it with kubeadm, and then adopt it")
		}
	case n.Facts.KubeletName != "" && n.Facts.KubeletName != n.Name:
		return hint.Add(fmt.Errorf("the host at %s is the node %s, not %s", n.Host.Address, n.Facts.KubeletName, n.Name),
			"correct the inventory")
	case isMaster && !n.IsMaster():
		return hint.Add(fmt.Errorf("the host is a master, and the inventory lists it as %s", n.Host.Role),
			"list it under hosts.master")
	case !isMaster && n.IsMaster():
		return hint.Add(errors.New("the host is a worker, and the inventory lists it as a master"),
			"list it under hosts.cloud or hosts.edge")
	case n.Object() == nil && !n.IsAdopted():
		return hint.Add(errors.New("the host's Node is missing"), "restart its kubelet, which registers it again")
	}
	return nil
}

// checkConvertible checks that a running node can get a hub without harm to its pods.
func checkConvertible(ctx context.Context, n *node.Node) (findings, error) {
	switch {
	case n.Facts.KubeletName == "":
		return nil, hint.Add(errors.New("the host has no /var/lib/kubelet/pki/kubelet-client-current.pem, with which yurthub logs in"),
			"turn on the kubelet's rotateCertificates")
	case n.Facts.LiveKubeletFlags == "" && n.IsInherited():
		return nil, hint.Add(errors.New("the host has no /var/lib/kubelet/kubeadm-flags.env"),
			"only a kubelet that kubeadm has set up can be converted")
	case !kube.IsReady(n.Object()) && !n.KeepsKubernetes(): // apply would mend one of ours first
		return nil, hint.Add(fmt.Errorf("the Node is not ready: %s", kube.NodeMessage(n.Object())),
			"mend that before converting it")
	case n.HasForeignHub(): // ours replaces it
		return nil, nil
	}
	seen, err := inspect(ctx, n, nil)
	if err != nil {
		return nil, err
	}
	return checkPorts(ctx, n, seen, node.HubPorts())
}
