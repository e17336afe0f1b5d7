package sim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/internal/archive"
)

// kubeadmConfig has the fields of kubeadm's documents that matter here.
type kubeadmConfig struct {
	NodeRegistration struct {
		Name             string
		Taints           []corev1.Taint
		KubeletExtraArgs []struct{ Name, Value string }
	}
	Discovery    struct{ TLSBootstrapToken string }
	ControlPlane *struct{}
	Apply        struct{ KubernetesVersion string }

	KubernetesVersion, ControlPlaneEndpoint string
	APIServer                               struct{ CertSANs []string }

	// clusterText is the ClusterConfiguration, and discoveryCA the CA that a join is told to trust.
	clusterText, discoveryCA string
}

func manifest(component string) string { return "/etc/kubernetes/manifests/" + component + ".yaml" }

func (s *script) kubeadmCall(name string, args []string) error {
	switch name {
	case "take_kubeadm_config":
		s.takeConfig()
	case "run_kubeadm":
		s.takeConfig()
		switch args[0] {
		case "init":
			return s.kubeadmInit(s.config)
		case "join":
			return s.kubeadmJoin(s.config)
		}
	case "upgrade_master":
		s.takeConfig()
		s.cluster().version = strings.TrimPrefix(s.config.Apply.KubernetesVersion, "v")
		s.writeManifests(s.cluster().version)
	case "upgrade_node":
		return s.upgradeNode()
	case "regenerate_static_pod":
		s.put(manifest(args[0]), file{"644", s.read(manifest(args[0])) + "# regenerated\n"})
		return s.call("keep", []string{manifest(args[0])})
	case "renew_api_certificate":
		s.writeMasterKeys(s.config.APIServer.CertSANs)
	case "renew_master_certificates":
		s.writeMasterKeys(s.cluster().config().APIServer.CertSANs)
		s.writeKubeletKeys(args[0])
	case "put_kubelet_keys":
		s.put(kubeletKeys, file{"600", s.stdin})
	case "kubelet_keys":
		s.stdout.WriteString(s.read(kubeletKeys))
	case "print_secrets":
		for _, path := range args {
			s.println(path, encode(s.read(path)))
		}
	case "certificates":
		for _, c := range [][2]string{{"ca", caFile}, {"apiserver", pkiFolder + "apiserver.crt"}, {"kubelet", kubeletKeys}} {
			if s.has(c[1]) {
				s.println(c[0], c[1], encode(certificateIn(s.read(c[1]))))
			}
		}
	default:
		return errUnknown
	}
	return nil
}

// takeConfig reads lines of "PATH BASE64". Those for /run do not outlast the script.
func (s *script) takeConfig() {
	for line := range strings.Lines(s.stdin) {
		path, encoded, _ := strings.Cut(strings.TrimSpace(line), " ")
		text := string(must(base64.StdEncoding.DecodeString(encoded)))
		switch {
		case !strings.HasPrefix(path, "/run/"):
			s.files[path] = file{"600", text}
		case strings.HasSuffix(path, "/discovery.conf"):
			s.config.discoveryCA = caOf(text)
		case strings.HasSuffix(path, "/kubeadm.yaml"):
			for document := range strings.SplitSeq(text, "\n---\n") {
				if err := yaml.Unmarshal([]byte(document), &s.config); err != nil {
					s.world.t.Errorf("%s: kubeadm's configuration: %v", s.Name, err)
				}
				if strings.Contains(document, "kind: ClusterConfiguration") {
					s.config.clusterText = document
				}
			}
		}
	}
}

// kubeadmInit starts a cluster, with the keys and etcd's data that a restore may have put there.
func (h *Host) kubeadmInit(config kubeadmConfig) error {
	if err := h.kubeadmPreflight(); err != nil {
		return err
	}
	if !h.has(caFile) {
		ca := newAuthority()
		for _, name := range archive.SharedKeys() {
			h.write(pkiFolder+name, "simulated "+name)
		}
		h.write(caFile, ca.certificate)
		h.write(pkiFolder+"ca.key", ca.key)
	}
	c := h.world.newCluster(authority{h.read(caFile), h.read(pkiFolder + "ca.key")}, strings.TrimPrefix(config.KubernetesVersion, "v"))
	if snapshot := h.read(etcdData); snapshot != "" {
		c.restore(snapshot)
	} else {
		c.bootstrap(config)
	}
	h.becomeMaster(config, config.APIServer.CertSANs)
	for _, other := range h.world.hosts {
		other.reportStatus()
	}
	return nil
}

func (h *Host) kubeadmPreflight() error {
	switch {
	case h.has(kubeletConf):
		return failure("kubeadm: " + kubeletConf + " already exists")
	case h.kubeletVersion() == "":
		return failure("kubeadm: there is no kubelet")
	}
	return h.requireRunning(runtimeUnit)
}

func (h *Host) kubeadmJoin(config kubeadmConfig) error {
	c := h.world.clusters[config.discoveryCA]
	switch err := h.kubeadmPreflight(); {
	case err != nil:
		return err
	case c == nil || !c.isUp():
		return failure("kubeadm: the API does not answer")
	case !c.hasToken(config.Discovery.TLSBootstrapToken):
		return failure("kubeadm: the token is not valid")
	case config.ControlPlane != nil && h.read(pkiFolder+"ca.key") != c.ca.key:
		return failure("kubeadm: a master needs the CA's key")
	}
	h.write(caFile, c.ca.certificate)
	if config.ControlPlane != nil {
		h.becomeMaster(config, c.config().APIServer.CertSANs)
	} else {
		h.becomeNode(config)
	}
	return nil
}

func (h *Host) becomeMaster(config kubeadmConfig, names []string) {
	c := h.cluster()
	h.writeMasterKeys(names)
	h.writeManifests(c.version)
	h.write(etcdData, "simulated")
	c.members = append(c.members, h)
	h.becomeNode(config)
	c.editNode(h.nodeName(), func(node *corev1.Node) { node.Labels["node-role.kubernetes.io/control-plane"] = "" })
}

func (h *Host) becomeNode(config kubeadmConfig) {
	c, registration := h.cluster(), config.NodeRegistration
	var flags []string
	for _, arg := range registration.KubeletExtraArgs {
		flags = append(flags, "--"+arg.Name+"="+arg.Value)
	}
	h.write(kubeletFlags, fmt.Sprintf("KUBELET_KUBEADM_ARGS=%q\n", strings.Join(flags, " ")))
	h.write("/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n")
	h.write(kubeletConf, "server: https://"+c.config().ControlPlaneEndpoint)
	h.writeKubeletKeys(cmp.Or(registration.Name, h.Name))
	h.register(registration.Taints)
	h.start(kubeletUnit)
}

func (h *Host) upgradeNode() error {
	if !h.cluster().isUp() {
		return failure("kubeadm: the API does not answer")
	}
	h.write("/var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n# for "+h.cluster().version+"\n")
	return nil
}

func (h *Host) writeKubeletKeys(name string) {
	certificate, key := h.cluster().ca.issue("system:node:" + name)
	h.write(kubeletKeys, certificate+key)
}

func (h *Host) writeMasterKeys(names []string) {
	c := h.cluster()
	certificate, key := c.ca.issue("kube-apiserver", slices.Concat(names, []string{"kubernetes", h.Address})...)
	h.write(pkiFolder+"apiserver.crt", certificate)
	h.write(pkiFolder+"apiserver.key", key)
	certificate, key = c.ca.issue("kubernetes-admin")
	h.write(adminConf, c.kubeconfig(certificate, key))
}

func (h *Host) writeManifests(version string) {
	for _, component := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		h.write(manifest(component), fmt.Sprintf("spec: {containers: [{image: %s:v%s, command: [--initial-cluster=%s]}]}\n", component, version, h.Name))
	}
}
