# MQTT and WebSocket over TLS, for clients that log in with a JSON Web Token. It needs two Secrets:
#   kubectl create secret tls secure-tls --cert tls.crt --key tls.key    # or a cert-manager Certificate
#   kubectl create secret generic secure-jwt --from-file public.pem
apiVersion: mercurio.dev/v1alpha1
kind: MercurioBroker
metadata:
  name: secure
spec:
  listeners:
    - name: mqtts
      port: 8883
      tls: { secretName: secure-tls }
    - name: wss
      port: 443
      protocol: websocket
      tls: { secretName: secure-tls }
  service:
    type: LoadBalancer
  auth:
    jwt:
      publicKeySecretRef: { name: secure-jwt }
      algorithms: [ES256]
      issuer: https://issuer.example.com
      audience: mqtt
---
apiVersion: mercurio.dev/v1alpha1
kind: MercurioPermissionGroup
metadata:
  name: token-holders
spec:
  brokerRef: { name: secure }
  members: ["*"]
  rules:
    - { pattern: "users/{username}/#", read: true, write: true }
