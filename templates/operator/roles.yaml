{{- $subjects := printf "[{kind: ServiceAccount, name: %s, namespace: %s}]" .Name (json .Namespace) -}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{.Name}}, namespace: {{json .Namespace}}}
---
# What converting and reverting nodes takes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{.Name}}}
rules:
  - {apiGroups: [yurtfleet.io], resources: [yurtclusters], verbs: [list, watch, patch]}
  - {apiGroups: [yurtfleet.io], resources: [yurtclusters/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [list, create, patch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [{{json .Namespace}}], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, update]} # to put their tolerations back
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}
  - {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [get, list, watch]}
  - {apiGroups: [apps.openyurt.io], resources: [nodepools], verbs: [list, create, delete]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [yurt-hub], verbs: [get]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [{{.PolicyName}}]
    verbs: [get]
  - {apiGroups: [batch], resources: [jobs], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{.Name}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{.Name}}}
subjects: {{$subjects}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{.Name}}, namespace: {{json .Namespace}}}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{.Name}}, namespace: {{json .Namespace}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{.Name}}}
subjects: {{$subjects}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{.Name}}-record, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kubeadm-config], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [yurtfleet], verbs: [get, update, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [batch], resources: [jobs], verbs: [delete]} # yurt-manager's own, once they have ended
{{- if not .NodesOnly}}
  # From here on: Helm, installing and removing OpenYurt's charts.
  - {apiGroups: [""], resources: [configmaps, secrets, serviceaccounts, services], verbs: [get, list, create, update, patch, delete, deletecollection]}
  - {apiGroups: [apps], resources: [deployments], verbs: [create, patch, delete]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [edge-dns], verbs: [delete]}
  - {apiGroups: [apps.openyurt.io], resources: [yurtstaticsets], verbs: [get, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, create, patch, delete, bind, escalate]}
{{- end}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{.Name}}-record, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{.Name}}-record}
subjects: {{$subjects}}
{{- if not .NodesOnly}}
---
# The charts hold roles, so whoever may install them can give itself any right. --nodes-only leaves this out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{.Name}}-installer}
rules:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [get, list, create, patch, delete, bind, escalate]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, create, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [yurtfleet-node-certificates, yurtfleet-node-pools]
    verbs: [delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [yurtfleet-topology-services, yurtfleet-topology-slices, yurtfleet-generated-slices, yurtfleet-new-services]
    verbs: [get, create, patch, delete]
  # Whoever makes those policies must be able to read what they look up. Services are annotated to correct their endpoints.
  - {apiGroups: [""], resources: [services], verbs: [get, list, patch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list]}
  - apiGroups: [apps.openyurt.io, iot.openyurt.io, network.openyurt.io, raven.openyurt.io]
    resources: [nodebuckets, yurtappdaemons, yurtappsets, yurtstaticsets, platformadmins, poolservices, gateways]
    verbs: [list] # to see that none of the user's would be lost
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{.Name}}-installer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{.Name}}-installer}
subjects: {{$subjects}}
{{- end}}
