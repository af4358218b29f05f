{{- if .Values.admissionPolicy.enabled }}
{{- $name := include "mercurio.globalName" . }}
# RBAC can let a broker patch its pair's pods, but cannot say which fields.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "mercurio.labels" . | nindent 4 }}
  annotations:
    # Brokers outlive the release, and so does their right to patch.
    helm.sh/resource-policy: keep
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
    objectSelector:
      matchLabels:
        app.kubernetes.io/name: mercurio
  matchConditions:
    - name: by-the-pods-own-account
      expression: >-
        request.userInfo.username ==
        'system:serviceaccount:' + request.namespace + ':' + oldObject.spec.?serviceAccountName.orValue('')
  variables:
    - name: role
      expression: "'mercurio.dev/role'"
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: >-
        object.spec == oldObject.spec &&
        {{- range list "annotations" "finalizers" "ownerReferences" "generateName" }}
        object.metadata.?{{ . }} == oldObject.metadata.?{{ . }} &&
        {{- end }}
        variables.before.all(key, key == variables.role || key in variables.after) &&
        variables.after.all(key, key == variables.role || variables.before[?key] == variables.after[?key])
      message: a Mercurio broker may change only the label mercurio.dev/role
      reason: Forbidden
    - expression: variables.after[?variables.role].orValue('active') == 'active'
      message: the label mercurio.dev/role is either "active" or absent
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "mercurio.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- with .Values.namespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
  {{- end }}
{{- end }}
