# Every node has a token of Flannel's account, whose role covers the status of all Nodes. A write to that can set labels too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-flannel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - {name: it-is-flannel, expression: "request.userInfo.username == 'system:serviceaccount:{{.}}:flannel'"}
  validations:
    - expression: object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: Flannel may change only the Node that it runs on
      reason: Forbidden
    - expression: object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({})
      message: Flannel may change no labels
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-flannel}
spec: {policyName: yurtfleet-flannel, validationActions: [Deny]}
