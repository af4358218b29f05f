{{- if .Values.alerts.enabled }}
{{- $groups := (.Files.Get "files/alerts.yaml" | fromYaml).groups }}
{{- $disabled := .Values.alerts.disabled | default list }}
{{- $unknown := $disabled }}
{{- range $group := $groups }}
{{- $kept := list }}
{{- range .rules }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $disabled) }}{{ $kept = append $kept . }}{{ end }}
{{- end }}
{{- $_ := set $group "rules" $kept }}
{{- end }}
{{- with $unknown }}{{ fail (printf "alerts.disabled: there is no alert %s" (join ", " .)) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "mercurio.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "mercurio.labelsWith" (list . .Values.alerts.labels) | nindent 4 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
