apiVersion: kubeadm.k8s.io/v1beta4
{{- if .Cluster}}
kind: InitConfiguration
# kubeadm insists on making a token. This one is deleted as soon as it returns.
bootstrapTokens:
  - description: {{json .Cluster.TokenDescription}}
    ttl: 10m
localAPIEndpoint:
  advertiseAddress: {{json .AdvertiseAddress}}
  bindPort: {{.BindPort}}
{{- else}}
kind: JoinConfiguration
discovery:
  file:
    kubeConfigPath: {{json .Discovery}}
  tlsBootstrapToken: {{json .Token}}
{{- if .AdvertiseAddress}}
controlPlane:
  localAPIEndpoint:
    advertiseAddress: {{json .AdvertiseAddress}}
    bindPort: {{.BindPort}}
{{- end}}
{{- end}}
nodeRegistration:
  name: {{json .Name}}
  criSocket: {{json .CRISocket}}
  imagePullPolicy: IfNotPresent
  taints: {{json .Taints}}
  ignorePreflightErrors: {{json .IgnorePreflightErrors}}
  kubeletExtraArgs:
{{- range $name, $value := .KubeletArgs}}
    - {name: {{json $name}}, value: {{json $value}}}
{{- end}}
timeouts:
  controlPlaneComponentHealthCheck: {{json .Timeout}}
  kubeletHealthCheck: {{json .Timeout}}
  tlsBootstrap: {{json .Timeout}}
  discovery: {{json .Timeout}}
{{- with .Cluster}}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: {{json .Name}}
kubernetesVersion: {{json (print "v" .Kubernetes)}}
controlPlaneEndpoint: {{json .APIEndpoint}}
imageRepository: {{json .ImageRepository}}
networking:
  podSubnet: {{json .PodCIDR}}
  serviceSubnet: {{json .ServiceCIDR}}
apiServer:
  certSANs: {{json .CertSANs}}
controllerManager:
  extraArgs:
    - {name: node-cidr-mask-size, value: "{{.NodeMaskSize}}"}
# Pinned, so that these are the images that were uploaded whatever kubeadm's patch release.
etcd:
  local:
    imageTag: {{json .EtcdTag}}
dns:
  imageTag: {{json .CoreDNSTag}}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
{{- range $field, $value := .Kubelet}}
{{json $field}}: {{json $value}}
{{- end}}
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
{{- range $field, $value := .KubeProxy}}
{{json $field}}: {{json $value}}
{{- end}}
{{- end}}
