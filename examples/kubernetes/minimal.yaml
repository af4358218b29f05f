# One pod, SQLite on a volume, and a login in the Secret mqtt-admin.
apiVersion: mercurio.dev/v1alpha1
kind: MercurioBroker
metadata:
  name: mqtt
spec: {}
