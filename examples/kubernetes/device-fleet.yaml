# Each device keeps to its own topics, and a backend reads them all and sends commands.
# The passwords are generated, into the Secrets sensor-1-credentials and so on.
apiVersion: mercurio.dev/v1alpha1
kind: MercurioBroker
metadata:
  name: fleet
spec:
  storage:
    volume: { size: 10Gi }
  config:
    server:
      max_connections: 50000
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioPermissionGroup
metadata:
  name: devices
spec:
  brokerRef: { name: fleet }
  rules:
    - { pattern: "telemetry/{username}/#", write: true }
    - { pattern: "commands/{username}/#", read: true }
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioPermissionGroup
metadata:
  name: backends
spec:
  brokerRef: { name: fleet }
  rules:
    - { pattern: "telemetry/#", read: true }
    - { pattern: "commands/#", write: true }
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioUser
metadata:
  name: sensor-1
spec:
  brokerRef: { name: fleet }
  groups: [devices]
  clientId: sensor-1
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioUser
metadata:
  name: sensor-2
spec:
  brokerRef: { name: fleet }
  groups: [devices]
  clientId: sensor-2
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioUser
metadata:
  name: backend
spec:
  brokerRef: { name: fleet }
  groups: [backends]
