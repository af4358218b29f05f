# Two pods on one PostgreSQL database: when the active one stops, the other takes over.
# The Secrets are those of a CloudNativePG cluster named pair-db. For any other database:
#   kubectl create secret generic pair-db-app --from-literal uri=postgres://user:password@host/database
#   kubectl create secret generic pair-db-ca --from-file ca.crt
apiVersion: mercurio.dev/v1alpha1
kind: MercurioBroker
metadata:
  name: pair
spec:
  standby: true
  storage:
    backend: postgres
    postgres:
      urlSecretRef: { name: pair-db-app }
      caSecretRef: { name: pair-db-ca }
