# Three brokers in a full mesh: a message under shared/ reaches each of them once.
# A broker that gets the label later joins by itself.
apiVersion: mercurio.dev/v1alpha1
kind: MercurioTopology
metadata:
  name: sites
spec:
  mode: Mesh
  selector:
    matchLabels: { network: sites }
  topics:
    - pattern: "shared/#"
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioBroker
metadata:
  name: north
  labels: { network: sites }
spec: {}
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioBroker
metadata:
  name: south
  labels: { network: sites }
spec: {}
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioBroker
metadata:
  name: west
  labels: { network: sites }
spec: {}
