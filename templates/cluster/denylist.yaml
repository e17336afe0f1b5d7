# This holds on every API server, also one that lacks the masters' rule. Without a Node, a key gets no pod, and so no Secret.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-denylist}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [CREATE], resources: [nodes]}
      - {apiGroups: [certificates.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [certificatesigningrequests]}
  matchConditions:
    - {name: it-is-a-node, expression: "request.userInfo.username.startsWith('system:node:')"}
  validations:
{{- range .}}
    - expression: {{json . | printf "!(request.userInfo.username in %s)" | json}}
      message: this node is on yurtfleet's denylist
      reason: Forbidden
{{- end}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-denylist}
spec: {policyName: yurtfleet-denylist, validationActions: [Deny]}
