# metrics-server reaches the kubelets as the API server does: from a master's own network, as root, and by name.
nodeSelector: {node-role.kubernetes.io/control-plane: ""}
tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
hostNetwork: {enabled: true}
containerPort: 10251 # the chart's own is the kubelet's
updateStrategy: {type: Recreate} # two cannot share that port
securityContext: {runAsNonRoot: false, runAsUser: 0}
extraVolumes: [{name: hosts, hostPath: {path: /run/yurtfleet-keeper/hosts, type: File}}]
extraVolumeMounts: [{name: hosts, mountPath: /etc/hosts, readOnly: true}]
defaultArgs:
  - --cert-dir=/tmp
  - --kubelet-preferred-address-types=Hostname
  - --kubelet-insecure-tls # kubeadm's kubelets sign their own certificates; the relay has checked each box's key
  - --metric-resolution=60s # each round crosses every uplink
