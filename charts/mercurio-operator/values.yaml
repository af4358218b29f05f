# The operator's image, and that of every broker that names none of its own.
image: mercurio:0.1.0
imagePullPolicy: IfNotPresent
# Names of Secrets. Each must also exist in every namespace that has a broker.
imagePullSecrets: []

# The namespaces to serve, with a Role in each. Empty serves the whole cluster, with a ClusterRole.
namespaces: []

# One works, and the others wait for its Lease.
replicas: 1
logLevel: info
# Further variables for the operator's container, as in a pod.
env: []
resources:
  requests:
    cpu: 50m
    memory: 192Mi
  limits:
    memory: 512Mi
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

crds:
  # Turn this off if another release, or an administrator, owns the CRDs.
  enabled: true

admissionPolicy:
  # Lets the pods of a standby pair change nothing on each other but the role label.
  enabled: true

userRoles:
  # Adds Mercurio's resources to the built-in view, edit and admin roles. Not done with `namespaces`.
  enabled: true

# These two need the Prometheus Operator. `labels` are what its Prometheus selects them by.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
alerts:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []

# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  # Empty means the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
