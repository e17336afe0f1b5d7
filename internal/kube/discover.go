package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// Version is the API server's release, such as 1.34.3, without a packager's suffix.
func (c *Client) Version(ctx context.Context) (string, error) {
	body, err := c.typed.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info version.Info
	err = json.Unmarshal(body, &info)
	return ReleaseOf(info.GitVersion), err
}

// ReleaseOf strips the prefix and suffix from a version: v1.34.3-eks.1 gives 1.34.3.
func ReleaseOf(tag string) string {
	if i := strings.IndexAny(tag, "-+"); i >= 0 {
		tag = tag[:i]
	}
	return strings.TrimPrefix(tag, "v")
}

// KubeadmConfig is the part of kubeadm's ClusterConfiguration that concerns a worker.
type KubeadmConfig struct {
	ClusterName          string `json:"clusterName"`
	ControlPlaneEndpoint string `json:"controlPlaneEndpoint"`
	ImageRepository      string `json:"imageRepository"`
	Networking           struct {
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
	DNS struct {
		ImageTag string `json:"imageTag"`
	} `json:"dns"`
}

// KubeadmConfig reads the ClusterConfiguration from the ConfigMap kubeadm-config.
func (c *Client) KubeadmConfig(ctx context.Context) (config KubeadmConfig, err error) {
	text, err := c.ReadConfig(ctx, "kubeadm-config", "ClusterConfiguration")
	switch {
	case err != nil:
		return config, err
	case text == "":
		return config, hint.Add(errors.New("the cluster has no ConfigMap kube-system/kubeadm-config"),
			"yurtfleet works only with clusters that kubeadm can join")
	}
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return config, fmt.Errorf("the ConfigMap kube-system/kubeadm-config is damaged: %w", err)
	}
	return config, nil
}

// AdvertisedServer is the API's URL that the cluster tells joining nodes.
func (c *Client) AdvertisedServer(ctx context.Context) (string, error) {
	cluster, _, err := c.clusterInfo(ctx)
	if err != nil {
		return "", err
	}
	return cluster.Server, nil
}

func (c *Client) clusterInfo(ctx context.Context) (cluster *clientcmdapi.Cluster, data map[string]string, err error) {
	configMap, err := c.typed.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo,
		metav1.GetOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("read the ConfigMap kube-public/cluster-info: %w", err)
	}
	if kubeconfig, err := clientcmd.Load([]byte(configMap.Data[bootstrapapi.KubeConfigKey])); err == nil {
		for _, cluster := range kubeconfig.Clusters {
			return cluster, configMap.Data, nil
		}
	}
	return nil, nil, errors.New("the ConfigMap kube-public/cluster-info names no cluster")
}

// An Addon is a workload that something has installed, and its images.
type Addon struct {
	Workload
	Images []string
	// HostPorts are those that its pods claim on their nodes.
	HostPorts []corev1.ContainerPort
}

func addonOf(meta metav1.ObjectMeta, pod corev1.PodSpec) Addon {
	addon := Addon{Workload: Workload{Namespace: meta.Namespace, Name: meta.Name}}
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		if !slices.Contains(addon.Images, container.Image) {
			addon.Images = append(addon.Images, container.Image)
		}
		for _, port := range container.Ports {
			if pod.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort != 0 {
				addon.HostPorts = append(addon.HostPorts, port)
			}
		}
	}
	return addon
}

// PodNetwork finds the DaemonSet that configures CNI on the nodes. It is zero if there is none.
func (c *Client) PodNetwork(ctx context.Context) (Addon, error) {
	list, err := c.typed.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return Addon{}, err
	}
	i := slices.IndexFunc(list.Items, func(daemon appsv1.DaemonSet) bool {
		return slices.ContainsFunc(daemon.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool {
			return v.HostPath != nil && strings.HasPrefix(v.HostPath.Path, "/etc/cni")
		})
	})
	if i < 0 {
		return Addon{}, nil
	}
	return addonOf(list.Items[i].ObjectMeta, list.Items[i].Spec.Template.Spec), nil
}

// FindDeployment finds a Deployment by name in any namespace. The result is zero if there is none.
func (c *Client) FindDeployment(ctx context.Context, name string) (Addon, error) {
	list, err := c.typed.AppsV1().Deployments("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil || len(list.Items) == 0 {
		return Addon{}, err
	}
	return addonOf(list.Items[0].ObjectMeta, list.Items[0].Spec.Template.Spec), nil
}

// Serves reports whether the API serves a group version, such as apps/v1. It needs no permission beyond logging in.
func (c *Client) Serves(ctx context.Context, groupVersion string) (bool, error) {
	err := c.typed.Discovery().RESTClient().Get().AbsPath("/apis", groupVersion).Do(ctx).Error()
	return err == nil, ignoreNotFound(err)
}
