# `npm run generate` writes this file from operator/src/resources.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mercuriousers.mercurio.dev
spec:
  group: mercurio.dev
  scope: Namespaced
  names:
    kind: MercurioUser
    plural: mercuriousers
    singular: mercuriouser
    shortNames:
      - mqu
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
        - name: Secret
          type: string
          jsonPath: .status.secret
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
          description: A login on a MercurioBroker.
          properties:
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 240
            spec:
              type: object
              required:
                - brokerRef
              description: Who the user is.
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
                username:
                  description: The name to log in with. Unset, the resource's own.
                  type: string
                  maxLength: 256
                  x-kubernetes-validations:
                    - rule: self != '*' && !self.startsWith('$')
                      message: "* and names that start with $ are reserved"
                  pattern: ^[^:\p{Cc}]+$
                passwordSecretRef:
                  type: object
                  required:
                    - name
                  description: The password, less one final line break. Unset, one is generated into the Secret `<name>-credentials`.
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      description: A Secret in this namespace.
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    key:
                      default: password
                      description: The key within it.
                      type: string
                      maxLength: 253
                      pattern: ^[-._a-zA-Z0-9]+$
                groups:
                  description: MercurioPermissionGroups to be a member of. A user in no group may use no topic.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                vhosts:
                  default:
                    - /
                  description: Where the user may connect. Any but `/` is reached as `<vhost>:<username>`.
                  maxItems: 100
                  type: array
                  items:
                    type: string
                    maxLength: 127
                    pattern: ^[^:\p{Cc}]+$
                clientId:
                  description: The only client id that the user may have.
                  type: string
                  minLength: 1
                  maxLength: 1024
                administrator:
                  default: false
                  description: May use the management API and the console.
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
                secret:
                  description: The Secret with the password.
                  type: string
