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
timeouts:
  controlPlaneComponentHealthCheck: "4m0s"
  kubeletHealthCheck: "4m0s"
  tlsBootstrap: "4m0s"
  discovery: "4m0s"
---
apiServer:
  certSANs:
  - 10.0.0.1
  - 203.0.113.1
  - shops.yurtfleet.internal
  - api.test
  extraArgs:
  - name: authorization-config
    value: /etc/kubernetes/pki/denylist/authorization.yaml
  - name: event-ttl
    value: 2h
  - name: odd
    value: 'no: "x" #y'
apiVersion: kubeadm.k8s.io/v1beta4
clusterName: shops
controlPlaneEndpoint: shops.yurtfleet.internal:6443
controllerManager:
  extraArgs:
  - name: kube-api-burst
    value: "150"
  - name: kube-api-qps
    value: "100"
  - name: node-cidr-mask-size
    value: "24"
  - name: v
    value: "2"
dns:
  imageTag: v1.12.1
etcd:
  local:
    extraArgs:
    - name: heartbeat-interval
      value: "200"
    imageTag: 3.6.5-0
imageRepository: images.test/k8s
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking:
  dnsDomain: shops.test
  podSubnet: 10.244.0.0/16
  serviceSubnet: 10.96.0.0/12
---
# What hosts differ in, and what the user sets, is in a drop-in file on each host.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
# With swap allowed, the kubelet still keeps pods out of it.
failSwapOn: false
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
"mode": "nftables"
