{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "mercurio.name" . }}-brokers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "mercurio.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  namespaceSelector:
    {{- with .Values.namespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: mercurio
      app.kubernetes.io/managed-by: mercurio-operator
  # The dashboard and the alerts rely on job="mercurio" and on `broker`.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: monitoring
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_label_mercurio_dev_broker]
          targetLabel: broker
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "mercurio.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "mercurio.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "mercurio.selector" . | nindent 6 }}
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: monitoring
      interval: {{ .Values.podMonitor.interval }}
{{- end }}
