package inventory

import (
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// clusterEntry is the cluster section.
type clusterEntry struct {
	Cluster
	ignorePreflightErrors         []string
	nodes                         nodeSettings
	ravenAt, networkAt, revokedAt value
	badNetwork                    bool // the network section has a problem, so comparing its ranges would only mislead
}

func (c *clusterEntry) keys() keys {
	return slices.Concat(keys{
		{"name", into(&c.Name, parseClusterName), "It names the kubeconfig's context."},
		{"kubernetes", into(&c.Kubernetes, parseKubernetes), "An exact release. Raising it upgrades the cluster."},
		{"openyurt", into(&c.OpenYurt, parseOpenYurt), "An exact release, or none for plain Kubernetes."},
		{"raven", into(&c.Raven, pointerTo(parseBool)).savingPosition(&c.ravenAt),
			"Lets kubectl logs and exec reach nodes behind NAT."},
		{"endpoint", into(&c.Endpoint, parseEndpoint), "Your load balancer for the API, as host[:port]. None is needed."},
		{"bindPort", into(&c.BindPort, parsePort), "The API server's port on each master. Default: 6443."},
		{"relayPort", into(&c.RelayPort, parsePort), "The port on each master that hosts with callHome dial. Default: 10222."},
		{"imageRepository", into(&c.ImageRepository, parseRepository), "Where Kubernetes' images come from."},
		{"images", nested(c.Images.keys()), "Where the other images come from."},
		{"bundle", pathInto(&c.Bundle), "A bundle to take every artifact from, downloading nothing."},
		{"mirrors", nested(keys{
			c.mirrorKey("dl.k8s.io", "A base URL for Kubernetes' binaries."),
			c.mirrorKey("github.com", "A base URL for releases on GitHub."),
			c.mirrorKey("openyurtio.github.io", "A base URL for OpenYurt's charts."),
			c.mirrorKey("flannel-io.github.io", "A base URL for Flannel's chart."),
		}), "Other places to download binaries and charts from."},
		{"kubeconfig", pathInto(&c.Kubeconfig), "A file that reaches the API of a running cluster. Masters then need not be listed."},
		{"network", reader{c.Network.keys().shape, c.readNetwork}, "The pod and service network, which is IPv4 only."},
		{"ignorePreflightErrors", listInto(&c.ignorePreflightErrors, parsePreflightCheck), "Checks to ignore on every host, or all."},
		{"revoked", listInto(&c.Revoked, parseNodeName).savingPosition(&c.revokedAt), "Names of stolen nodes, whose keys must never work again."},
		{"restartContainers", choiceInto(&c.RestartContainers, restartChoices()...), "Which containers a conversion restarts."},
		{"kubeProxy", nested(keys{configKey(c.KubeProxy.readYAML)}), "kube-proxy's KubeProxyConfiguration."},
		{"yurtManager", managerValuesInto(&c.ManagerValues), "yurt-manager's chart."},
		{"containerd", reader{c.containerdKeys().shape, c.readContainerd}, "The runtime of hosts that have none of their own."},
	}, c.ControlPlane.keys(), c.nodes.keys())
}

func (c *clusterEntry) read(v value) {
	v.readKeys(c.keys())
	c.Images.Extra = union(c.Images.Extra)
	if c.Raven != nil && *c.Raven && c.OpenYurt == None {
		c.ravenAt.fail(hinted("Raven is a part of OpenYurt, and openyurt is none", "leave one of the two out"))
	}
}

func (i *Images) keys() keys {
	return keys{
		{"openyurtRepository", into(&i.OpenYurtRepository, parseRepository), "Where OpenYurt's images come from."},
		{"flannelRepository", into(&i.FlannelRepository, parseRepository), "Where Flannel's images come from."},
		{"etcdTag", into(&i.EtcdTag, parseTag), "Default: the Kubernetes release's."},
		{"corednsTag", into(&i.CoreDNSTag, parseTag), "Default: the Kubernetes release's."},
		{"extra", listInto(&i.Extra, parseImage), "Images to preload on every host, by tag."},
	}
}

// mirrorKey is the key that replaces one download host.
func (c *Cluster) mirrorKey(host, description string) key {
	read := func(v value) {
		var base string
		into(&base, parseFileMirror).read(v)
		if base == "" {
			return
		}
		if c.Mirrors == nil {
			c.Mirrors = map[string]string{}
		}
		c.Mirrors[host] = base
	}
	return key{host, reader{schema.Text, read}, description}
}

func (n *Network) keys() keys {
	return keys{
		{"cni", choiceInto(&n.CNI, Flannel, Bridge, NoCNI), "flannel, bridge for hosts on one local network, or none to bring your own."},
		{"podCIDR", into(&n.PodCIDR, parsePodCIDR), "The range of pods' addresses. Each node takes a /24, so a /16 holds 256."},
		{"nodeMaskSize", into(&n.NodeMaskSize, parseMaskSize), "Each node's share of podCIDR. Default: 24."},
		{"serviceCIDR", into(&n.ServiceCIDR, parseServiceCIDR),
			"The range of Services' addresses. No host's network may overlap either range."},
		{"edgeDNS", into(&n.EdgeDNS, pointerTo(parseBool)), "Whether each edge node answers cluster names itself. Default: true."},
	}
}

func (c *clusterEntry) readNetwork(v value) {
	before := len(v.src.problems)
	v.readKeys(c.Network.keys())
	c.networkAt, c.badNetwork = v, len(v.src.problems) > before
}
