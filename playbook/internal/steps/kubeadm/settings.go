package kubeadm

import (
	"fmt"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// A pinnedSetting is one on which kubeadm, or our own health checks, depend. It may have only the allowed values.
type pinnedSetting struct {
	name    string
	value   any
	allowed []string
}

func pinnedSettings(h *inventory.Host) []pinnedSetting {
	flag := func(args inventory.Args, name string) any {
		if value, set := args[name]; set {
			return value
		}
		return nil
	}
	local := []string{"127.0.0.1", "0.0.0.0"}
	return []pinnedSetting{
		{"kubelet.config.healthzPort", h.Kubelet.Config["healthzPort"], []string{"10248"}},
		{"kubelet.args.healthz-port", flag(h.Kubelet.Args, "healthz-port"), []string{"10248"}},
		{"kubelet.config.healthzBindAddress", h.Kubelet.Config["healthzBindAddress"], local},
		{"kubelet.args.healthz-bind-address", flag(h.Kubelet.Args, "healthz-bind-address"), local},
		{"kubelet.config.staticPodPath", h.Kubelet.Config["staticPodPath"], []string{manifestFolder}},
		{"kubelet.args.pod-manifest-path", flag(h.Kubelet.Args, "pod-manifest-path"), []string{manifestFolder}},
		{"kubelet.args.root-dir", flag(h.Kubelet.Args, "root-dir"), []string{"/var/lib/kubelet"}},
		{"kubelet.args.cert-dir", flag(h.Kubelet.Args, "cert-dir"), []string{"/var/lib/kubelet/pki"}},
		{"yurthub.args.bind-address", flag(h.HubArgs, "bind-address"), local},
		{"yurthub.args.root-dir", flag(h.HubArgs, "root-dir"), []string{"/var/lib/yurthub"}},
		{"yurthub.args.disk-cache-path", flag(h.HubArgs, "disk-cache-path"), []string{"/etc/kubernetes/cache", "/etc/kubernetes/cache/"}},
		{"yurthub.args.serve-port", flag(h.HubArgs, "serve-port"), []string{"10267"}},
		{"yurthub.args.proxy-port", flag(h.HubArgs, "proxy-port"), []string{"10261"}},
	}
}

// RefusePinnedSettings fails for the first setting that moves a port or a folder which kubeadm or our checks rely on.
func RefusePinnedSettings(hosts []inventory.Host) error {
	for i := range hosts {
		for _, setting := range pinnedSettings(&hosts[i]) {
			if setting.value != nil && !slices.Contains(setting.allowed, fmt.Sprint(setting.value)) {
				return hint.Addf(fmt.Errorf("%s: %s cannot be %q", &hosts[i], setting.name, fmt.Sprint(setting.value)),
					"kubeadm and yurtfleet count on %s; leave it out", setting.allowed[0])
			}
		}
	}
	return nil
}
