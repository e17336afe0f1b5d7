# A hub watches its settings here. OpenYurt's own role would let every node read every ConfigMap of the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: yurt-hub-configmaps, namespace: {{json .}}}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: yurt-hub-configmaps, namespace: {{json .}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: yurt-hub-configmaps}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]
