{{- if .Values.crds.enabled }}
# `npm run generate` writes this file from operator/src/resources.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels: {{- include "mercurio.labels" . | nindent 4 }}
  annotations:
    # Deleting a CRD would delete every resource of its kind.
    helm.sh/resource-policy: keep
  name: mercuriotopologies.mercurio.dev
spec:
  group: mercurio.dev
  scope: Namespaced
  names:
    kind: MercurioTopology
    plural: mercuriotopologies
    singular: mercuriotopology
    shortNames:
      - mqt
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
        - name: Mode
          type: string
          jsonPath: .spec.mode
        - name: Links
          type: string
          jsonPath: .status.links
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
          description: Bridges between the MercurioBrokers of a namespace, which give each one copy of a message.
          properties:
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              type: object
              required:
                - mode
                - selector
                - topics
              x-kubernetes-validations:
                - rule: has(self.hub) == (self.mode == 'HubAndSpoke')
                  message: mode HubAndSpoke and hub go together
                - rule: self.mode == 'HubAndSpoke' || self.topics.all(t, t.direction == 'both')
                  message: a mesh has no directions
              description: Which brokers share which topics.
              properties:
                mode:
                  type: string
                  enum:
                    - HubAndSpoke
                    - Mesh
                  description: Each broker is linked to the hub, or to every other.
                selector:
                  type: object
                  description: The brokers of this namespace to link. `{}` selects all.
                  properties:
                    matchLabels:
                      description: Labels that a broker must have.
                      type: object
                      additionalProperties:
                        type: string
                    matchExpressions:
                      description: Tests that its labels must pass.
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        required:
                          - key
                          - operator
                        x-kubernetes-validations:
                          - rule: has(self.values) == (self.operator in ['In', 'NotIn'])
                            message: values go with In and NotIn
                        properties:
                          key:
                            type: string
                            maxLength: 317
                            description: The label.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: The test.
                          values:
                            description: For `In` and `NotIn`.
                            minItems: 1
                            maxItems: 100
                            type: array
                            items:
                              type: string
                              maxLength: 63
                hub:
                  description: The broker in the middle. It need not match the selector.
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                topics:
                  minItems: 1
                  maxItems: 100
                  type: array
                  description: What the brokers share, in the vhost `/`.
                  items:
                    type: object
                    required:
                      - pattern
                    properties:
                      pattern:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        description: Topic filter to share.
                      direction:
                        default: both
                        description: Which way messages go between a spoke and the hub.
                        type: string
                        enum:
                          - both
                          - toHub
                          - fromHub
                      qos:
                        default: 1
                        description: Highest QoS on the bridge. Only 1 and 2 survive a restart or a lost link.
                        type: integer
                        minimum: 0
                        maximum: 2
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
                brokers:
                  description: The brokers that it links.
                  type: array
                  items:
                    type: string
                links:
                  description: Bridges that are connected, out of all.
                  type: string
{{- end }}
