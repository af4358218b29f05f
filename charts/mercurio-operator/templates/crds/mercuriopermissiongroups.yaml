{{- if .Values.crds.enabled }}
# `npm run generate` writes this file from operator/src/resources.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels: {{- include "mercurio.labels" . | nindent 4 }}
  annotations:
    # Deleting a CRD would delete every resource of its kind.
    helm.sh/resource-policy: keep
  name: mercuriopermissiongroups.mercurio.dev
spec:
  group: mercurio.dev
  scope: Namespaced
  names:
    kind: MercurioPermissionGroup
    plural: mercuriopermissiongroups
    singular: mercuriopermissiongroup
    shortNames:
      - mqpg
    categories:
      - mercurio
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Broker
          type: string
          jsonPath: .spec.brokerRef.name
        - name: Vhost
          type: string
          jsonPath: .spec.vhost
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          required:
            - spec
          description: Topics that some users of a MercurioBroker may read and write.
          properties:
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 253
            spec:
              type: object
              required:
                - brokerRef
                - rules
              description: The members and their rights.
              properties:
                brokerRef:
                  type: object
                  required:
                    - name
                  description: The MercurioBroker, in this namespace.
                  properties:
                    name:
                      type: string
                      maxLength: 63
                      description: Its name.
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                vhost:
                  default: /
                  description: The vhost that the rules apply in.
                  type: string
                  maxLength: 127
                  pattern: ^[^:\p{Cc}]+$
                members:
                  description: User names, also from tokens and certificates, or `*` for everyone who logs in. A MercurioUser can name the group instead.
                  maxItems: 10000
                  type: array
                  items:
                    type: string
                    maxLength: 1024
                    pattern: ^\P{Cc}+$
                rules:
                  maxItems: 1000
                  type: array
                  description: What members may do. A client has the rules of all its groups.
                  items:
                    type: object
                    required:
                      - pattern
                    x-kubernetes-validations:
                      - rule: self.read || self.write
                        message: "grants nothing: set read or write"
                    properties:
                      pattern:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        description: A topic filter. A level may be `{client_id}` or `{username}`.
                      read:
                        default: false
                        description: May receive from these topics.
                        type: boolean
                      write:
                        default: false
                        description: May publish to them.
                        type: boolean
            status:
              description: What the operator has found.
              type: object
              properties:
                observedGeneration:
                  description: The `metadata.generation` that the operator last saw.
                  type: integer
                conditions:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                  description: How it stands, and why.
                  type: array
                  items:
                    type: object
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - observedGeneration
                      - lastTransitionTime
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        type: string
                        description: The cause, in one word.
                      message:
                        type: string
                        description: The cause, in full.
                      observedGeneration:
                        type: integer
                        description: The `metadata.generation` that it was found for.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When `status` last changed.
                loadedRevision:
                  description: Stands for the definition that the broker has loaded.
                  type: string
{{- end }}
