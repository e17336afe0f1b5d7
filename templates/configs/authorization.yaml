# Written by yurtfleet, from the cluster's record. The API server reloads it by itself.
# Kubernetes has no rule that denies. So a listed node's requests go to a webhook that never answers, and fail.
apiVersion: apiserver.config.k8s.io/v1
kind: AuthorizationConfiguration
authorizers:
{{- range $index, $users := .Chunks}}
  - type: Webhook
    name: denylist-{{$index}}
    webhook:
      failurePolicy: Deny
      timeout: 1s
      connectionInfo: {type: KubeConfigFile, kubeConfigFile: {{json $.Webhook}}}
      subjectAccessReviewVersion: v1
      matchConditionSubjectAccessReviewVersion: v1
      matchConditions:
        # One that is false outweighs an error in the other, so no list can refuse anyone but a node.
        - expression: request.user.startsWith('system:node:')
        - expression: {{json $users | printf "request.user in %s" | json}}
{{- end}}
  - {type: Node, name: node}
  - {type: RBAC, name: rbac}
