# A node that could move itself to another pool would be given that pool's pods, with their Secrets.
# OpenYurt lets only the node itself write these labels together, so yurtfleet first gives it a permit, which it cannot give itself.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-node-pools}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: a-node-without-a-permit
      expression: request.userInfo.username.startsWith('system:node:') && !oldObject.metadata.?labels[?'{{.Permit}}'].hasValue()
  validations:
    - expression: >-
        {{json .Labels}}.all(key, object.metadata.?labels[?key].orValue('-') == oldObject.metadata.?labels[?key].orValue('-'))
      message: a node may not change its own pool or Gateway; that takes yurtfleet, with more than a token
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-node-pools}
spec: {policyName: yurtfleet-node-pools, validationActions: [Deny]}
---
# yurt-manager approves a request for another node's login, or for Raven's key to every kubelet, whoever makes it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-node-certificates}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [certificates.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [certificatesigningrequests]}
  validations:
    - expression: >-
        object.spec.signerName != 'kubernetes.io/kube-apiserver-client' ||
        !request.userInfo.groups.exists(group, group in ['system:nodes', 'system:bootstrappers'])
      message: a node may ask for no login but its own
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-node-certificates}
spec: {policyName: yurtfleet-node-certificates, validationActions: [Deny]}
