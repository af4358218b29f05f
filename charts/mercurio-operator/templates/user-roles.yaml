{{- if and .Values.userRoles.enabled (not .Values.namespaces) }}
{{- /* Kubernetes folds view into edit, and edit into admin. */}}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "mercurio.globalName" $ }}.{{ $role }}
  labels: {{- include "mercurio.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [mercurio.dev]
    resources: [mercuriobrokers, mercuriousers, mercuriopermissiongroups, mercuriotopologies]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
