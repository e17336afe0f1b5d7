package kubeadm

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	strictjson "sigs.k8s.io/json"

	proxyconfig "k8s.io/kube-proxy/config/v1alpha1"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// RefuseWrongTypes finds a value such as maxPods: "50", with which the kubelet or kube-proxy would not start.
// They would ignore a field that they do not know. Our types are newer than any release that we support, so such a one is misspelt.
func RefuseWrongTypes(inv *inventory.Inventory) error {
	for i := range inv.Hosts {
		if err := checkTypes(inv.Hosts[i].Kubelet.Config, &kubeletconfig.KubeletConfiguration{}); err != nil {
			return fmt.Errorf("%s: kubelet.config%w", &inv.Hosts[i], err)
		}
	}
	if err := checkTypes(inv.Cluster.KubeProxy, &proxyconfig.KubeProxyConfiguration{}); err != nil {
		return fmt.Errorf("cluster.kubeProxy.config%w", err)
	}
	return nil
}

func checkTypes(config inventory.Overlay, upstream any) error {
	text, err := json.Marshal(config)
	if err == nil {
		err = json.Unmarshal(text, upstream)
	}
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		return hint.Add(fmt.Errorf(".%s takes the type %s, and not this %s", wrong.Field, strings.TrimLeft(wrong.Type.String(), "*"), wrong.Value),
			"in a config, a number, true and false have no quotes, and text that looks like one has")
	}
	if err != nil {
		return fmt.Errorf(": %w", err)
	}
	if unknown, _ := strictjson.UnmarshalStrict(text, upstream, strictjson.DisallowUnknownFields); len(unknown) > 0 { // other errors have shown above
		return hint.Add(fmt.Errorf(": %w", unknown[0]), "it would have no effect; check its spelling and its capitals")
	}
	return nil
}
