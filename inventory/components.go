package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// reserved lists the settings that the user may not set, each with a hint on what to do instead.
type reserved map[string]string

const managedHint = "yurtfleet sets it, and depends on its value"

func (r reserved) check(name string) error {
	if hint, found := r[name]; found {
		return hinted(name+" cannot be set here", "%s", hint)
	}
	return nil
}

// checkBelow looks for reserved fields, named with dots, at any depth of a mapping.
func (r reserved) checkBelow(v value, prefix string) {
	if !v.is(yaml.MappingNode) {
		return
	}
	for _, e := range v.entries() {
		if e.key.ok(r.check(prefix + e.name)) {
			r.checkBelow(e.value, prefix+e.name+".")
		}
	}
}

func (c *ControlPlane) keys() keys {
	return keys{
		{"kubeadm", nested(keys{configKey(c.readKubeadm)}), "kubeadm's ClusterConfiguration."},
		{"apiServer", nested(keys{c.APIServer.key(reserved{
			"advertise-address":        "set advertiseAddress on each master",
			"secure-port":              "set cluster.bindPort",
			"service-cluster-ip-range": "set cluster.network.serviceCIDR",
		})}), "The API server."},
		{"controllerManager", nested(keys{c.ControllerManager.key(reserved{
			"cluster-cidr":             "set cluster.network.podCIDR",
			"node-cidr-mask-size":      "set cluster.network.nodeMaskSize",
			"service-cluster-ip-range": "set cluster.network.serviceCIDR",
		})}), "The controller manager."},
		{"scheduler", nested(keys{c.Scheduler.key(nil)}), "The scheduler."},
		{"etcd", nested(keys{c.Etcd.key(reserved{"name": managedHint, "data-dir": managedHint})}), "etcd."},
	}
}

// configKey returns the "config" key of a component whose configuration is YAML.
func configKey(read func(value)) key {
	return key{"config", reader{schema.AnyMapping, read}, "Fields to merge over yurtfleet's own."}
}

func (c *ControlPlane) readKubeadm(v value) {
	c.Kubeadm.readYAML(v)
	reserved{
		"kubernetesVersion":           "set cluster.kubernetes",
		"controlPlaneEndpoint":        "set cluster.endpoint",
		"clusterName":                 "set cluster.name",
		"imageRepository":             "set cluster.imageRepository",
		"certificatesDir":             managedHint,
		"networking.podSubnet":        "set cluster.network.podCIDR",
		"networking.serviceSubnet":    "set cluster.network.serviceCIDR",
		"dns.imageTag":                "set cluster.images.corednsTag",
		"etcd.external":               "yurtfleet runs etcd on the masters",
		"etcd.local.dataDir":          "mount the disk for etcd at /var/lib/etcd",
		"etcd.local.imageTag":         "set cluster.images.etcdTag",
		"etcd.local.extraArgs":        "set cluster.etcd.args",
		"apiServer.extraArgs":         "set cluster.apiServer.args",
		"controllerManager.extraArgs": "set cluster.controllerManager.args",
		"scheduler.extraArgs":         "set cluster.scheduler.args",
	}.checkBelow(v, "")
}

// nodeSettings are the keys that the cluster section, pools and hosts share.
type nodeSettings struct {
	kubelet  Kubelet
	hubArgs  Args
	swap     Swap
	firewall Firewall
	drain    *bool
}

func (s *nodeSettings) keys() keys {
	const (
		name    = "set the host's name"
		address = "set the host's nodeIP or nodeInterface"
		config  = "put the fields under kubelet.config"
	)
	return keys{
		{"kubelet", nested(keys{
			configKey(s.kubelet.Config.readYAML),
			s.kubelet.Args.key(reserved{
				"kubeconfig": managedHint, "bootstrap-kubeconfig": managedHint,
				"config": config, "config-dir": config,
				"node-ip": address, "hostname-override": name,
				"node-labels":                "set labels on the pool or the host",
				"container-runtime-endpoint": "set the host's criSocket",
			}),
		}).named("kubelet"), "The kubelet."},
		{"yurthub", nested(keys{s.hubArgs.key(reserved{
			"node-name": name, "node-ip": address,
			"nodepool-name":  "set the host's pool",
			"working-mode":   "it follows the host's role: list the host under edge or cloud",
			"server-addr":    "set cluster.endpoint, or publicAddress on the masters",
			"bootstrap-mode": managedHint,
		})}).named("yurthub"), "OpenYurt's hub on each worker."},
		{"swap", choiceInto(&s.swap, SwapOff, SwapKeep), "What becomes of a host's swap. Default: off."},
		{"firewall", choiceInto(&s.firewall, FirewallCheck, FirewallOpen, FirewallIgnore),
			"What is done about ports that firewalld or ufw keeps closed. Default: check."},
		{"drainOnUpgrade", into(&s.drain, pointerTo(parseBool)), "Whether an upgrade evicts a node's pods first. Default: by role."},
	}
}

// mergeOver returns base with the values that s sets.
func (s nodeSettings) mergeOver(base nodeSettings) nodeSettings {
	s.kubelet.Config = s.kubelet.Config.mergeOver(base.kubelet.Config)
	s.kubelet.Args = s.kubelet.Args.mergeOver(base.kubelet.Args)
	s.hubArgs = s.hubArgs.mergeOver(base.hubArgs)
	s.swap = cmp.Or(s.swap, base.swap)
	s.firewall = cmp.Or(s.firewall, base.firewall)
	s.drain = cmp.Or(s.drain, base.drain)
	return s
}

func (s nodeSettings) applyTo(h *Host) {
	h.Kubelet, h.HubArgs, h.DrainOnUpgrade = s.kubelet, s.hubArgs, s.drain
	h.Swap, h.Firewall = cmp.Or(s.swap, SwapOff), cmp.Or(s.firewall, FirewallCheck)
}

var flagSyntax = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,127}$`)

// key returns the "args" key of a component.
func (a *Args) key(refused reserved) key {
	return key{"args", reader{schema.TextMap, func(v value) { a.read(v, refused) }}, "Flags, by name."}
}

// read reads a mapping of flags, and keeps their values as they are written.
func (a *Args) read(v value, refused reserved) {
	if !v.omitted() && !v.is(yaml.MappingNode) {
		v.fail(hinted("expected a mapping of flags", "write each as name: value, as in v: 2"))
		return
	}
	for _, e := range v.entries() {
		name, err := matchSyntax(flagSyntax, strings.TrimLeft(e.name, "-"), "a flag's name", "write each as name: value, as in v: 2")
		if !e.key.ok(err) || !e.key.ok(refused.check(name)) || !e.value.expect(yaml.ScalarNode) {
			continue
		}
		text := strings.TrimRight(e.value.node.Value, "\r\n")
		switch _, repeated := (*a)[name]; {
		case repeated:
			e.key.fail(fmt.Errorf("the flag %q is repeated", name))
		case text == "" && e.value.node.Tag == nullTag:
			e.value.fail(hinted("the flag has no value", `write true for a switch, or "" for empty text`))
		case strings.ContainsFunc(text, unicode.IsControl):
			e.value.fail(errors.New("a flag's value cannot hold line breaks or other control characters"))
		case e.key.withinLimit(len(*a)):
			if *a == nil {
				*a = Args{}
			}
			(*a)[name] = text
		}
	}
}

func (a Args) mergeOver(base Args) Args {
	if len(a) == 0 {
		return base
	}
	merged := Args{}
	maps.Copy(merged, base)
	maps.Copy(merged, a)
	return merged
}

// mergeOver merges mappings at every depth; anything else in o replaces what base has. Neither is changed.
func (o Overlay) mergeOver(base Overlay) Overlay {
	if len(o) == 0 {
		return base
	}
	merged := Overlay{}
	maps.Copy(merged, base)
	for key, own := range o {
		inner, isMapping := own.(map[string]any)
		if inherited, ok := base[key].(map[string]any); ok && isMapping {
			own = map[string]any(Overlay(inner).mergeOver(inherited))
		}
		merged[key] = own
	}
	return merged
}
