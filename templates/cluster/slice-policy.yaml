# yurthub 1.7.0 panics on an endpoint without a nodeName, if its Service has a topology. Either may come first, so both are checked.
# Nearly all slices are Kubernetes' own. Those are checked by themselves, so that no write costs more in a larger fleet.
{{- $generated := "endpointslice-controller.k8s.io"}}
{{- $handWritten := printf "{matchExpressions: [{key: endpointslice.kubernetes.io/managed-by, operator: NotIn, values: [%s]}]}" $generated}}
{{- $slices := `[{apiGroups: [discovery.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [endpointslices]}]`}}
{{- $topology := printf ".metadata.?annotations[?%s].orValue('') in %s" (json .Annotation) (json .Topologies)}}
{{- $service := ".metadata.?labels[?'kubernetes.io/service-name'].orValue('')"}}
{{- $named := "!has(%[1]s.endpoints) || dyn(%[1]s.endpoints) == null || %[1]s.endpoints.all(endpoint, has(endpoint.nodeName))"}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-generated-slices}
spec:
  matchConstraints:
    resourceRules: {{$slices}}
    objectSelector: {matchLabels: {endpointslice.kubernetes.io/managed-by: {{$generated}}}}
  validations:
    - expression: {{printf $named "object" | json}}
      message: an EndpointSlice that is labelled as managed by {{$generated}} needs a nodeName in each endpoint; give yours another managed-by label
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-topology-slices}
spec:
  paramKind: {apiVersion: v1, kind: Service}
  matchConstraints:
    resourceRules: {{$slices}}
    objectSelector: {{$handWritten}}
  matchConditions:
    - name: its-service-has-a-topology
      expression: params != null && params.metadata.name == object{{$service}} && params{{$topology}}
  validations:
    - expression: {{printf $named "object" | json}}
      message: each endpoint needs a nodeName, as its Service has the annotation {{.Annotation}}; without one, yurthub would crash
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-topology-services}
spec:
  paramKind: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services, services/status]}
  matchConditions:
    - name: it-has-a-topology-and-this-slice
      expression: params != null && object{{$topology}} && object.metadata.name == params{{$service}}
  validations:
    - expression: {{printf $named "params" | json}}
      messageExpression: >-
        'with the annotation {{.Annotation}}, each endpoint of the EndpointSlice ' + params.metadata.name +
        ' needs a nodeName; without one, yurthub would crash'
---
# Those two look in a cache, which may lack the other half if one manifest has both. This needs no look-up.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: yurtfleet-new-services}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [services]}
  matchConditions:
    - name: it-has-a-topology
      expression: object{{$topology}}
  validations:
    - expression: has(object.spec.selector)
      message: >-
        a Service without a selector cannot be created with the annotation {{.Annotation}}, as each of its endpoints
        needs a nodeName or yurthub would crash; create it and its EndpointSlices first, and annotate it then
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-new-services}
spec: {policyName: yurtfleet-new-services, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-generated-slices}
spec: {policyName: yurtfleet-generated-slices, validationActions: [Deny]}
---
# A paramRef without a namespace looks in that of the request.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-topology-slices}
spec:
  policyName: yurtfleet-topology-slices
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: yurtfleet-topology-services}
spec:
  policyName: yurtfleet-topology-services
  paramRef: {selector: {{$handWritten}}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
