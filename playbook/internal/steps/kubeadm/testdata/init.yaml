apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
# kubeadm insists on making a token. This one is deleted as soon as it returns.
bootstrapTokens:
  - description: "yurtfleet: 007"
    ttl: 10m
localAPIEndpoint:
  advertiseAddress: "10.0.0.1"
  bindPort: 6443
nodeRegistration:
  name: "007"
  criSocket: "unix:///run/containerd/containerd.sock"
  imagePullPolicy: IfNotPresent
  taints: []
  ignorePreflightErrors: null
  kubeletExtraArgs:
    - {name: "node-ip", value: "10.0.0.1"}
    - {name: "resolv-conf", value: "/etc/resolv.conf"}
timeouts:
  controlPlaneComponentHealthCheck: "4m0s"
  kubeletHealthCheck: "4m0s"
  tlsBootstrap: "4m0s"
  discovery: "4m0s"
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: "shops"
kubernetesVersion: "v1.34.3"
controlPlaneEndpoint: "shops.yurtfleet.internal:6443"
imageRepository: "images.test/k8s"
networking:
  podSubnet: "10.244.0.0/16"
  serviceSubnet: "10.96.0.0/12"
apiServer:
  certSANs: ["10.0.0.1","203.0.113.1","shops.yurtfleet.internal"]
controllerManager:
  extraArgs:
    - {name: node-cidr-mask-size, value: "24"}
# Pinned, so that these are the images that were uploaded whatever kubeadm's patch release.
etcd:
  local:
    imageTag: "3.6.5-0"
dns:
  imageTag: "v1.12.1"
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
"cgroupDriver": "systemd"
"evictionHard": {"memory.available":"5%"}
"failSwapOn": true
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
"mode": "nftables"
