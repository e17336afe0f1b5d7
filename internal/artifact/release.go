package artifact

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// RavenVersion is the version that a cluster gets when Raven is switched on.
const RavenVersion = "0.4.4"

const (
	containerdVersion = "2.3.9"
	runcVersion       = "1.5.4"
	cniPluginsVersion = "1.9.1"
	flannelVersion    = "0.28.9"
	flannelPluginTag  = "v1.9.1-flannel3"

	openYurtMinor = "1.7"
	// A patch release may get its chart late or never, so every 1.7 uses this one with its own image tag.
	openYurtChartVersion = "1.7.0"
	ravenChartVersion    = "0.4.3" // the chart that Raven 0.4.4 ships

	kubernetesRepository = "registry.k8s.io"
	openYurtRepository   = "docker.io/openyurt"
	flannelRepository    = "ghcr.io/flannel-io"
)

// componentVersions are the versions that go with one minor of Kubernetes.
type componentVersions struct{ pause, etcd, coreDNS, crictl string }

func componentVersionsOf(kubernetes string) (componentVersions, bool) {
	c, ok := map[string]componentVersions{
		"1.32": {pause: "3.10", etcd: "3.5.24-0", coreDNS: "v1.11.3", crictl: "1.32.0"},
		"1.33": {pause: "3.10", etcd: "3.5.24-0", coreDNS: "v1.12.0", crictl: "1.33.0"},
		"1.34": {pause: "3.10.1", etcd: "3.6.5-0", coreDNS: "v1.12.1", crictl: "1.34.0"},
	}[minor(kubernetes)]
	return c, ok
}

var fullVersion = regexp.MustCompile(`^v?(\d+\.\d+)\.(0|[1-9]\d*)$`)

// IsVersion reports whether text is a full version, such as 1.34.3.
func IsVersion(text string) bool { return fullVersion.MatchString(text) }

// minor returns "1.34" for 1.34.3, and "" for anything but a full version.
func minor(version string) string {
	if match := fullVersion.FindStringSubmatch(version); match != nil {
		return match[1]
	}
	return ""
}

// Release holds the versions and repositories of one cluster's parts. An empty OpenYurt means plain Kubernetes, and an
// empty Raven means no Raven. Kubernetes is required; the other fields have defaults.
type Release struct {
	Kubernetes            string
	KubernetesRepository  string
	EtcdTag               string
	CoreDNSTag            string
	OpenYurt              string
	OpenYurtRepository    string
	Raven                 string
	Flannel               bool
	FlannelRepository     string
	Containerd, Runc, CNI string
}

// Check refuses unsupported versions, and repositories or tags that give no valid image name.
func (r Release) Check() error {
	if _, ok := componentVersionsOf(r.Kubernetes); !ok {
		var why string
		if IsOlder("1.34", minor(r.Kubernetes)) {
			why = ": from 1.35 on, the kubelet asks for its pods with a watch that yurthub 1.7 cannot fill from its cache, " +
				"so an edge node that boots offline would start none"
		}
		return hint.Add(fmt.Errorf("unsupported Kubernetes version %q%s", r.Kubernetes, why),
			"use a full version from 1.32 to 1.34, such as 1.34.13")
	}
	if r.OpenYurt != "" && minor(r.OpenYurt) != openYurtMinor {
		return hint.Add(fmt.Errorf("unsupported OpenYurt version %q", r.OpenYurt),
			"use a full version of 1.7, such as 1.7.0")
	}
	for _, ref := range r.All("amd64") {
		if ref.check() != nil {
			return hint.Add(fmt.Errorf("%q is not an image name", ref.Image()),
				"check the tag, and write the repository as in registry.example.com/team")
		}
	}
	return nil
}

// Resolved returns r with its defaults filled in, and no leading v on its versions.
func (r Release) Resolved() Release {
	r.Kubernetes = strings.TrimPrefix(r.Kubernetes, "v")
	r.OpenYurt = strings.TrimPrefix(r.OpenYurt, "v")
	r.KubernetesRepository = cmp.Or(strings.TrimSuffix(r.KubernetesRepository, "/"), kubernetesRepository)
	r.OpenYurtRepository = cmp.Or(strings.TrimSuffix(r.OpenYurtRepository, "/"), openYurtRepository)
	r.FlannelRepository = cmp.Or(strings.TrimSuffix(r.FlannelRepository, "/"), flannelRepository)
	r.EtcdTag = cmp.Or(r.EtcdTag, r.versions().etcd)
	r.CoreDNSTag = cmp.Or(r.CoreDNSTag, r.versions().coreDNS)
	r.Containerd = cmp.Or(r.Containerd, containerdVersion)
	r.Runc = cmp.Or(r.Runc, runcVersion)
	r.CNI = cmp.Or(r.CNI, cniPluginsVersion)
	return r
}

// Runtime lists containerd and runc.
func (r Release) Runtime(arch string) []Ref {
	r = r.Resolved()
	return []Ref{{Binary, "containerd", r.Containerd, arch}, {Binary, "runc", r.Runc, arch}}
}

// NodeTools lists kubeadm, kubelet and crictl.
func (r Release) NodeTools(arch string) []Ref {
	return []Ref{r.tool("kubeadm", arch), r.tool("kubelet", arch), r.Crictl(arch)}
}

// Crictl names crictl.
func (r Release) Crictl(arch string) Ref { return Ref{Binary, "crictl", r.versions().crictl, arch} }

// Kubectl names kubectl.
func (r Release) Kubectl(arch string) Ref { return r.tool("kubectl", arch) }

// CNIPlugins names the plugins bridge, host-local, loopback and portmap.
func (r Release) CNIPlugins(arch string) Ref {
	return Ref{Binary, "cni-plugins", r.Resolved().CNI, arch}
}

// Hub names the yurthub binary.
func (r Release) Hub(arch string) Ref { return Ref{Binary, "yurthub", r.Resolved().OpenYurt, arch} }

// Pause names the sandbox image.
func (r Release) Pause(arch string) Ref {
	return image(r.Resolved().KubernetesRepository, "pause", r.versions().pause, arch)
}

// NodeImages lists the images that every node needs.
func (r Release) NodeImages(arch string) []Ref {
	refs := []Ref{r.Pause(arch), r.ProxyImage(arch), r.CoreDNS(arch)}
	if r.Raven != "" {
		refs = append(refs, r.RavenImage(arch))
	}
	if r.Flannel {
		refs = append(refs, r.FlannelImage(arch), r.FlannelPluginImage(arch))
	}
	return refs
}

// MasterImages lists the images that a master needs besides NodeImages.
func (r Release) MasterImages(arch string) []Ref {
	r = r.Resolved()
	refs := []Ref{
		r.component("kube-apiserver", arch),
		r.component("kube-controller-manager", arch),
		r.component("kube-scheduler", arch),
		r.EtcdImage(arch),
	}
	if r.OpenYurt != "" {
		refs = append(refs, r.ManagerImage(arch))
	}
	return refs
}

// ProxyImage names kube-proxy's image.
func (r Release) ProxyImage(arch string) Ref { return r.component("kube-proxy", arch) }

// EtcdImage names etcd's image.
func (r Release) EtcdImage(arch string) Ref {
	r = r.Resolved()
	return image(r.KubernetesRepository, "etcd", r.EtcdTag, arch)
}

// ManagerImage names yurt-manager's image.
func (r Release) ManagerImage(arch string) Ref {
	r = r.Resolved()
	return image(r.OpenYurtRepository, "yurt-manager", "v"+r.OpenYurt, arch)
}

// RavenImage names the image of Raven's agent.
func (r Release) RavenImage(arch string) Ref {
	return image(r.Resolved().OpenYurtRepository, "raven-agent", r.Raven, arch)
}

// FlannelImage names the image of Flannel's daemon.
func (r Release) FlannelImage(arch string) Ref {
	return image(r.Resolved().FlannelRepository, "flannel", "v"+flannelVersion, arch)
}

// FlannelPluginImage names the image that installs Flannel's CNI plugin.
func (r Release) FlannelPluginImage(arch string) Ref {
	return image(r.Resolved().FlannelRepository, "flannel-cni-plugin", flannelPluginTag, arch)
}

// ManagerChart names the chart yurt-manager.
func (Release) ManagerChart() Ref { return Ref{Chart, "yurt-manager", openYurtChartVersion, ""} }

// HubChart names the chart yurthub.
func (Release) HubChart() Ref { return Ref{Chart, "yurthub", openYurtChartVersion, ""} }

// RavenChart names the chart raven-agent.
func (Release) RavenChart() Ref { return Ref{Chart, "raven-agent", ravenChartVersion, ""} }

// FlannelChart names the chart flannel.
func (Release) FlannelChart() Ref { return Ref{Chart, "flannel", flannelVersion, ""} }

// ForMaster lists all that a bare master needs.
func (r Release) ForMaster(arch string) []Ref {
	return slices.Concat(r.Runtime(arch), r.NodeTools(arch), []Ref{r.Kubectl(arch), r.CNIPlugins(arch)}, r.NodeImages(arch),
		r.MasterImages(arch))
}

// ForWorker lists all that a bare cloud or edge host needs.
func (r Release) ForWorker(arch string) []Ref {
	return slices.Concat(r.Runtime(arch), r.NodeTools(arch), []Ref{r.CNIPlugins(arch)}, r.NodeImages(arch),
		r.withOpenYurt(r.Hub(arch)))
}

// Charts lists the charts that the cluster needs.
func (r Release) Charts() []Ref {
	refs := r.withOpenYurt(r.ManagerChart(), r.HubChart())
	if r.Flannel {
		refs = append(refs, r.FlannelChart())
	}
	if r.Raven != "" {
		refs = append(refs, r.RavenChart())
	}
	return refs
}

// All lists everything that a cluster of this release needs.
func (r Release) All(arch string) []Ref {
	return slices.Concat(r.ForMaster(arch), r.withOpenYurt(r.Hub(arch)), r.Charts())
}

func (r Release) withOpenYurt(refs ...Ref) []Ref {
	if r.OpenYurt == "" {
		return nil
	}
	return refs
}

func (r Release) versions() componentVersions {
	c, _ := componentVersionsOf(r.Kubernetes) // Check reports an unknown minor.
	return c
}

func (r Release) tool(name, arch string) Ref { return Ref{Binary, name, r.Resolved().Kubernetes, arch} }

func (r Release) component(name, arch string) Ref {
	r = r.Resolved()
	return image(r.KubernetesRepository, name, "v"+r.Kubernetes, arch)
}

// CoreDNS names CoreDNS's image as kubeadm does: coredns/coredns in the default repository, and coredns in any other.
func (r Release) CoreDNS(arch string) Ref {
	r = r.Resolved()
	if r.KubernetesRepository == kubernetesRepository {
		return image(r.KubernetesRepository, "coredns/coredns", r.CoreDNSTag, arch)
	}
	return image(r.KubernetesRepository, "coredns", r.CoreDNSTag, arch)
}

func image(repository, name, tag, arch string) Ref {
	return Ref{Image, normalise(repository + "/" + name), tag, arch}
}
