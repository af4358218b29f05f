apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "mercurio.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "mercurio.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "mercurio.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "mercurio.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "mercurio.name" . }}
      # A Service called "mercurio" would otherwise set MERCURIO_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: operator
          image: {{ quote .Values.image }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [mercurio-operator]
          env:
            - name: MERCURIO_BROKER_IMAGE
              value: {{ quote .Values.image }}
            - name: MERCURIO_BROKER_IMAGE_PULL_POLICY
              value: {{ .Values.imagePullPolicy }}
            {{- with .Values.imagePullSecrets }}
            - name: MERCURIO_BROKER_IMAGE_PULL_SECRETS
              value: {{ join "," . | quote }}
            {{- end }}
            {{- with .Values.namespaces }}
            - name: MERCURIO_NAMESPACES
              value: {{ join "," . | quote }}
            {{- end }}
            - name: MERCURIO_LEASE_NAMESPACE
              value: {{ .Release.Namespace | quote }}
            - name: MERCURIO_LEASE_NAME
              value: {{ include "mercurio.name" . }}
            - name: MERCURIO_LOG_LEVEL
              value: {{ .Values.logLevel }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: monitoring
              containerPort: 8080
          startupProbe:
            httpGet: &health
              path: /healthz
              port: monitoring
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: *health
            timeoutSeconds: 5
          livenessProbe:
            httpGet: *health
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
