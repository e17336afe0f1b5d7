apiVersion: v1
kind: ConfigMap
metadata: {name: edge-dns, namespace: kube-system}
data:
  Corefile: |
    .:53 {
        bind {{.Address}}
        errors
        ready 127.0.0.1:10253
        kubernetes {{.Domain}} in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
            ttl 5
        }
        import /etc/node/forward.conf
        cache 5
        reload 4s 2s
        loadbalance
    }
{{- range .Stubs}}
    {{.Zone}}:53 {
        bind {{$.Address}}
        errors
        forward . {{.Servers}}
        cache 5
    }
{{- end}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: edge-dns, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: edge-dns}}
  # A rolling update would reach nodes that lack the new image, and stop at the first that is offline.
  updateStrategy: {type: OnDelete}
  template:
    metadata: {labels: {k8s-app: edge-dns}}
    spec:
      nodeSelector: {openyurt.io/is-edge-worker: "true"}
      tolerations: [{operator: Exists}]
      priorityClassName: system-node-critical
      serviceAccountName: coredns
      hostNetwork: true
      dnsPolicy: Default
      terminationGracePeriodSeconds: 1
      containers:
        - name: coredns
          image: {{json .Image}}
          imagePullPolicy: IfNotPresent
          args: [-conf, /etc/coredns/Corefile]
          env:
            - {name: KUBE_FEATURE_WatchListClient, value: "false"} # a hub that is cut off answers only lists
          resources: {requests: {cpu: 20m, memory: 30Mi}}
          startupProbe: {httpGet: {host: 127.0.0.1, port: 10253, path: /ready}, periodSeconds: 1, failureThreshold: 600}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
            - {name: node, mountPath: /etc/node, readOnly: true}
      volumes:
        - {name: config, configMap: {name: edge-dns}}
        - {name: node, hostPath: {path: {{json .KeeperFolder}}, type: Directory}}
