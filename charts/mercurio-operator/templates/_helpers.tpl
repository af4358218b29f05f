{{/* Short enough for a suffix. */}}
{{- define "mercurio.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{ .Release.Name }}
{{- else if eq .Release.Name "mercurio" -}}
{{ .Chart.Name }}
{{- else -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 53 | trimAll "-." }}
{{- end }}
{{- end }}

{{/* For objects outside the release's namespace, where two releases may share a name. */}}
{{- define "mercurio.globalName" -}}
{{ include "mercurio.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "mercurio.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "mercurio.labels" -}}
{{ include "mercurio.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes a list of the root context and the user's labels. */}}
{{- define "mercurio.labelsWith" -}}
{{ merge (include "mercurio.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}
