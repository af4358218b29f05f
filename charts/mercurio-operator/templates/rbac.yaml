{{- $name := include "mercurio.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "mercurio.labels" . | nindent 4 }}

{{- /* Takes the root context, a name, a namespace (empty for the whole cluster) and rules. */}}
{{- define "mercurio.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" (include "mercurio.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- trim .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "mercurio.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "mercurio.leaseRules" }}
# RBAC cannot limit a creation to one name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "mercurio.name" . }}]
  verbs: [get, update]
{{- end }}

{{- define "mercurio.operatorRules" }}
- apiGroups: [mercurio.dev]
  resources: [mercuriobrokers, mercuriousers, mercuriopermissiongroups, mercuriotopologies]
  verbs: [list, watch]
- apiGroups: [mercurio.dev]
  resources: [mercuriobrokers/status, mercuriousers/status, mercuriopermissiongroups/status, mercuriotopologies/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [secrets, services, serviceaccounts, persistentvolumeclaims]
  verbs: [get, list, watch, create, patch]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch]
- apiGroups: [""]
  resources: [pods, configmaps]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- include "mercurio.grant" (dict "root" . "name" (print $name "-lease") "namespace" .Release.Namespace "rules" (include "mercurio.leaseRules" .)) }}
{{- range .Values.namespaces | default (list "") }}
{{- include "mercurio.grant" (dict "root" $ "name" (include "mercurio.globalName" $) "namespace" . "rules" (include "mercurio.operatorRules" $)) }}
{{- end }}
