# `npm run generate` writes this file from operator/src/resources.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mercuriobrokers.mercurio.dev
spec:
  group: mercurio.dev
  scope: Namespaced
  names:
    kind: MercurioBroker
    plural: mercuriobrokers
    singular: mercuriobroker
    shortNames:
      - mqb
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
        - name: Active
          type: string
          jsonPath: .status.activePod
        - name: Version
          type: string
          jsonPath: .status.version
        - name: Degraded
          type: string
          jsonPath: .status.conditions[?(@.type=="Degraded")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: An MQTT broker. With an empty spec it requires a login and keeps its data in SQLite on a volume.
          properties:
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 40
                  pattern: ^[a-z][-a-z0-9]*$
            spec:
              description: What the broker should be.
              default:
                listeners:
                  - name: mqtt
                    port: 1883
                    protocol: mqtt
                service:
                  type: ClusterIP
                storage:
                  backend: sqlite
                  volume:
                    size: 1Gi
                standby: false
              type: object
              x-kubernetes-validations:
                - rule: "!self.standby || self.storage.backend == 'postgres'"
                  message: standby needs the storage backend postgres
                - rule: "!self.?auth.?dynamicSecuritySecretRef.hasValue() || self.storage.backend == 'sqlite'"
                  message: dynamic security keeps its state on the pod's volume, so it needs the storage backend sqlite
                - rule: self.service.type != 'ClusterIP' || self.listeners.all(l, !has(l.nodePort))
                  message: nodePort needs a Service of type NodePort or LoadBalancer
                - rule: "!has(self.anonymous) || has(self.anonymous.rules) || has(self.auth) || self.listeners.exists(l, has(l.auth))"
                  message: "anonymous needs rules: the topics that anonymous clients get"
                - rule: "!self.?anonymous.?listeners.hasValue() || self.anonymous.listeners.all(n, self.listeners.exists(l, l.name == n))"
                  message: anonymous.listeners names a listener that does not exist
              properties:
                listeners:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, a.port == b.port))
                      message: two listeners have one port
                  description: The ports that clients connect to.
                  default:
                    - name: mqtt
                      port: 1883
                      protocol: mqtt
                  minItems: 1
                  maxItems: 16
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - port
                    x-kubernetes-validations:
                      - rule: self.port != 9090 && self.port != 15672 && !(self.name in ['monitoring', 'management'])
                        message: monitoring (9090) and management (15672) are the broker's own ports
                      - rule: self.name.matches('[a-z]') && !self.name.contains('--')
                        message: a port name needs a letter, and no --
                      - rule: self.?proxyProtocol.orValue(false) == has(self.proxyFrom)
                        message: proxyProtocol and proxyFrom go together
                      - rule: "!has(self.allowedOrigins) || self.protocol == 'websocket'"
                        message: allowedOrigins needs protocol websocket
                    properties:
                      name:
                        type: string
                        maxLength: 15
                        description: Names its port on the Service.
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      port:
                        type: integer
                        minimum: 1
                        maximum: 65535
                        description: Its port, on the Service and in the pod.
                      nodePort:
                        description: A fixed port on the nodes.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      protocol:
                        default: mqtt
                        description: Bare MQTT, or MQTT over WebSocket.
                        type: string
                        enum:
                          - mqtt
                          - websocket
                      tls:
                        type: object
                        required:
                          - secretName
                        x-kubernetes-validations:
                          - rule: has(self.clientCASecretRef) || ![has(self.crlSecretRef), has(self.requireCertificate), self.?identityAsUsername.orValue(false), self.?subjectAsUsername.orValue(false)].exists(is, is)
                            message: options about client certificates need clientCASecretRef
                        description: Speak TLS.
                        properties:
                          secretName:
                            type: string
                            maxLength: 253
                            description: A `kubernetes.io/tls` Secret, as cert-manager writes it.
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          clientCASecretRef:
                            type: object
                            required:
                              - name
                            description: The authorities that issue client certificates. Turns on mutual TLS.
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                description: A Secret in this namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              key:
                                default: ca.crt
                                description: The key within it.
                                type: string
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                          crlSecretRef:
                            type: object
                            required:
                              - name
                            description: Revocation lists, one from each issuer in a client's chain.
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                description: A Secret in this namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              key:
                                default: ca.crl
                                description: The key within it.
                                type: string
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                          requireCertificate:
                            description: True unless set. With false, a client may present no certificate, but never a bad one.
                            type: boolean
                          crlEndEntityOnly:
                            description: "Look up only the client's certificate in `crl_path`, and not its intermediates. Default: `false`."
                            type: boolean
                          crlAllowUnknown:
                            description: "Let a certificate pass when `crl_path` has no list from its issuer. Default: `false`."
                            type: boolean
                          identityAsUsername:
                            description: "The user name is the Common Name of the client's certificate. Default: `false`."
                            type: boolean
                          subjectAsUsername:
                            description: "The user name is the subject of the client's certificate, written as in RFC 2253. Default: `false`."
                            type: boolean
                          minVersion:
                            description: 'Lowest TLS version that clients may use. Default: `"1.2"`.'
                            type: string
                            enum:
                              - "1.2"
                              - "1.3"
                      auth:
                        description: Takes the place of `spec.auth` on this listener.
                        type: object
                        properties:
                          jwt:
                            type: object
                            x-kubernetes-validations:
                              - rule: "[has(self.secretRef), has(self.publicKeySecretRef), has(self.jwksUrl)].exists_one(is, is)"
                                message: needs exactly one of secretRef, publicKeySecretRef, jwksUrl
                              - rule: has(self.algorithms)
                                message: needs algorithms
                              - rule: "!has(self.caSecretRef) || has(self.jwksUrl)"
                                message: caSecretRef needs jwksUrl
                            description: Accepts a JSON Web Token as the password.
                            properties:
                              jwksUrl:
                                description: The issuer's JSON Web Key Set. Redirects are not followed.
                                type: string
                                format: uri
                              algorithms:
                                description: The accepted signature algorithms. All must take the same kind of key.
                                minItems: 1
                                type: array
                                items:
                                  type: string
                                  enum:
                                    - HS256
                                    - HS384
                                    - HS512
                                    - RS256
                                    - RS384
                                    - RS512
                                    - PS256
                                    - PS384
                                    - PS512
                                    - ES256
                                    - ES384
                                    - EdDSA
                              issuer:
                                description: The `iss` that tokens must have.
                                type: string
                                minLength: 1
                              audience:
                                description: The `aud` that tokens must have.
                                type: string
                                minLength: 1
                              usernameClaim:
                                description: 'The claim that must equal the user name. Default: `"sub"`.'
                                type: string
                                minLength: 1
                              leewaySeconds:
                                description: "Allowance for clock drift on `exp` and `nbf`. Default: `30`."
                                type: integer
                                minimum: 0
                                maximum: 2147483
                              disconnectOnExpiry:
                                description: "Disconnect a client when its token runs out. Default: `true`."
                                type: boolean
                              jwksRefreshSeconds:
                                description: "Age at which the key set is fetched again, before the next token is judged. At least 10. Default: `300`."
                                type: integer
                                minimum: 10
                                maximum: 2147483
                              secretRef:
                                type: object
                                required:
                                  - name
                                description: "The secret of the HS algorithms: 32 bytes or more."
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    description: A Secret in this namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  key:
                                    default: secret
                                    description: The key within it.
                                    type: string
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                              publicKeySecretRef:
                                type: object
                                required:
                                  - name
                                description: PEM public key for the other algorithms.
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    description: A Secret in this namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  key:
                                    default: public.pem
                                    description: The key within it.
                                    type: string
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                              caSecretRef:
                                type: object
                                required:
                                  - name
                                description: The authorities to trust for `jwksUrl`.
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    description: A Secret in this namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  key:
                                    default: ca.crt
                                    description: The key within it.
                                    type: string
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                          http:
                            type: object
                            description: Asks your own HTTP service about logins and topics.
                            properties:
                              userUrl:
                                description: Judges user names and passwords.
                                type: string
                                format: uri
                              aclUrl:
                                description: Judges each publish, subscription and delivery.
                                type: string
                                format: uri
                              superuserUrl:
                                description: Names the users who may use every topic, `$CONTROL` included.
                                type: string
                                format: uri
                              timeoutSeconds:
                                description: "Seconds to wait for an answer before refusing; at most `[server] plugin_timeout`. Default: `5`."
                                type: integer
                                minimum: 1
                                maximum: 2147483
                              cacheSeconds:
                                description: "Seconds for which an answer about a topic or a superuser is reused. Default: `30`."
                                type: integer
                                minimum: 0
                                maximum: 2147483
                              caSecretRef:
                                type: object
                                required:
                                  - name
                                description: The authorities to trust for these URLs.
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    description: A Secret in this namespace.
                                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                  key:
                                    default: ca.crt
                                    description: The key within it.
                                    type: string
                                    maxLength: 253
                                    pattern: ^[-._a-zA-Z0-9]+$
                              certificateSecretName:
                                description: A `kubernetes.io/tls` Secret with the client certificate to show to them.
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          passwordFileSecretRef:
                            type: object
                            required:
                              - name
                            description: Further users, in a file from `mercuriod passwd` or `mosquitto_passwd`.
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                description: A Secret in this namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              key:
                                default: passwd
                                description: The key within it.
                                type: string
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                          aclFileSecretRef:
                            type: object
                            required:
                              - name
                            description: Topic rules in Mosquitto's format. They take the place of MercurioUsers and MercurioPermissionGroups.
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                description: A Secret in this namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              key:
                                default: acl
                                description: The key within it.
                                type: string
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                          scramRequireChannelBinding:
                            description: On TLS 1.3, take SCRAM only as SCRAM-SHA-256-PLUS.
                            type: boolean
                      health:
                        description: "Answer `GET /healthz`. WebSocket only. Default: `false`."
                        type: boolean
                      allowedOrigins:
                        description: Origins of the web pages that may connect; any, unless set. WebSocket only.
                        type: array
                        items:
                          type: string
                          minLength: 1
                      proxyProtocol:
                        description: "Expect a PROXY header, version 1 or 2, first. Default: `false`."
                        type: boolean
                      proxyFrom:
                        description: Addresses and CIDR blocks of the proxies. Required with `proxyProtocol` on a TCP port.
                        minItems: 1
                        type: array
                        items:
                          type: string
                          minLength: 1
                      proxyIdentityAsUsername:
                        description: "The user name is the Common Name of a certificate that the proxy verified (PROXY v2). Default: `false`."
                        type: boolean
                      mountPoint:
                        description: Prefix put before every topic of this listener's clients, and hidden from them.
                        type: string
                        minLength: 1
                        pattern: ^[^+#\0]*\/$
                      maxConnections:
                        description: Connections open at once on this listener. The `[server]` limit holds too.
                        type: integer
                        minimum: 1
                      maxConnectionRate:
                        description: New connections a second, on average. Those beyond it are closed at once.
                        type: number
                        minimum: 0
                        exclusiveMinimum: true
                      connectionRateBurst:
                        description: New connections taken at once after a lull; `maxConnectionRate` unless set.
                        type: integer
                        minimum: 1
                      maxPacketSize:
                        description: Replaces the `[server]` option for this listener's clients.
                        type: integer
                        minimum: 1
                        maximum: 268435455
                      maxConnectPacketSize:
                        description: Replaces the `[server]` option for this listener's clients.
                        type: integer
                        minimum: 1
                        maximum: 268435455
                      connectTimeout:
                        description: Replaces the `[server]` option for this listener's clients.
                        type: integer
                        minimum: 1
                        maximum: 2147483
                      maxInflight:
                        description: Replaces the `[server]` option for this listener's clients.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      maxKeepalive:
                        description: Replaces the `[server]` option for this listener's clients.
                        type: integer
                        minimum: 1
                        maximum: 65535
                      useUsernameAsClientid:
                        description: "The verified user name replaces the client id. Anonymous clients are refused. Default: `false`."
                        type: boolean
                      plugins:
                        description: Names of the `[[plugins]]` that this listener's clients go through; all, unless set.
                        type: array
                        items:
                          type: string
                          minLength: 1
                service:
                  description: The Service `<name>`, which leads to the active pod.
                  default:
                    type: ClusterIP
                  type: object
                  x-kubernetes-validations:
                    - rule: self.type != 'ClusterIP' || !has(self.externalTrafficPolicy)
                      message: externalTrafficPolicy needs type NodePort or LoadBalancer
                    - rule: self.type == 'LoadBalancer' || !(has(self.loadBalancerClass) || has(self.loadBalancerSourceRanges))
                      message: loadBalancerClass and loadBalancerSourceRanges need type LoadBalancer
                  properties:
                    type:
                      default: ClusterIP
                      description: As in a Service.
                      type: string
                      enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                    annotations:
                      description: For the load balancer, say.
                      type: object
                      additionalProperties:
                        type: string
                    labels:
                      description: Further labels.
                      type: object
                      additionalProperties:
                        type: string
                    externalTrafficPolicy:
                      description: "`Local` keeps clients' addresses, and so turns the automatic address ban on."
                      type: string
                      enum:
                        - Cluster
                        - Local
                    loadBalancerClass:
                      description: As in a Service.
                      type: string
                    loadBalancerSourceRanges:
                      description: As in a Service.
                      type: array
                      items:
                        type: string
                    ipFamilyPolicy:
                      description: As in a Service.
                      type: string
                      enum:
                        - SingleStack
                        - PreferDualStack
                        - RequireDualStack
                auth:
                  description: Ways to log in besides MercurioUsers.
                  type: object
                  properties:
                    jwt:
                      type: object
                      x-kubernetes-validations:
                        - rule: "[has(self.secretRef), has(self.publicKeySecretRef), has(self.jwksUrl)].exists_one(is, is)"
                          message: needs exactly one of secretRef, publicKeySecretRef, jwksUrl
                        - rule: has(self.algorithms)
                          message: needs algorithms
                        - rule: "!has(self.caSecretRef) || has(self.jwksUrl)"
                          message: caSecretRef needs jwksUrl
                      description: Accepts a JSON Web Token as the password.
                      properties:
                        jwksUrl:
                          description: The issuer's JSON Web Key Set. Redirects are not followed.
                          type: string
                          format: uri
                        algorithms:
                          description: The accepted signature algorithms. All must take the same kind of key.
                          minItems: 1
                          type: array
                          items:
                            type: string
                            enum:
                              - HS256
                              - HS384
                              - HS512
                              - RS256
                              - RS384
                              - RS512
                              - PS256
                              - PS384
                              - PS512
                              - ES256
                              - ES384
                              - EdDSA
                        issuer:
                          description: The `iss` that tokens must have.
                          type: string
                          minLength: 1
                        audience:
                          description: The `aud` that tokens must have.
                          type: string
                          minLength: 1
                        usernameClaim:
                          description: 'The claim that must equal the user name. Default: `"sub"`.'
                          type: string
                          minLength: 1
                        leewaySeconds:
                          description: "Allowance for clock drift on `exp` and `nbf`. Default: `30`."
                          type: integer
                          minimum: 0
                          maximum: 2147483
                        disconnectOnExpiry:
                          description: "Disconnect a client when its token runs out. Default: `true`."
                          type: boolean
                        jwksRefreshSeconds:
                          description: "Age at which the key set is fetched again, before the next token is judged. At least 10. Default: `300`."
                          type: integer
                          minimum: 10
                          maximum: 2147483
                        secretRef:
                          type: object
                          required:
                            - name
                          description: "The secret of the HS algorithms: 32 bytes or more."
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in this namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              default: secret
                              description: The key within it.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                        publicKeySecretRef:
                          type: object
                          required:
                            - name
                          description: PEM public key for the other algorithms.
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in this namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              default: public.pem
                              description: The key within it.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                        caSecretRef:
                          type: object
                          required:
                            - name
                          description: The authorities to trust for `jwksUrl`.
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in this namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              default: ca.crt
                              description: The key within it.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                    http:
                      type: object
                      description: Asks your own HTTP service about logins and topics.
                      properties:
                        userUrl:
                          description: Judges user names and passwords.
                          type: string
                          format: uri
                        aclUrl:
                          description: Judges each publish, subscription and delivery.
                          type: string
                          format: uri
                        superuserUrl:
                          description: Names the users who may use every topic, `$CONTROL` included.
                          type: string
                          format: uri
                        timeoutSeconds:
                          description: "Seconds to wait for an answer before refusing; at most `[server] plugin_timeout`. Default: `5`."
                          type: integer
                          minimum: 1
                          maximum: 2147483
                        cacheSeconds:
                          description: "Seconds for which an answer about a topic or a superuser is reused. Default: `30`."
                          type: integer
                          minimum: 0
                          maximum: 2147483
                        caSecretRef:
                          type: object
                          required:
                            - name
                          description: The authorities to trust for these URLs.
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in this namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              default: ca.crt
                              description: The key within it.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                        certificateSecretName:
                          description: A `kubernetes.io/tls` Secret with the client certificate to show to them.
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    passwordFileSecretRef:
                      type: object
                      required:
                        - name
                      description: Further users, in a file from `mercuriod passwd` or `mosquitto_passwd`.
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          description: A Secret in this namespace.
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        key:
                          default: passwd
                          description: The key within it.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                    aclFileSecretRef:
                      type: object
                      required:
                        - name
                      description: Topic rules in Mosquitto's format. They take the place of MercurioUsers and MercurioPermissionGroups.
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          description: A Secret in this namespace.
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        key:
                          default: acl
                          description: The key within it.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                    scramRequireChannelBinding:
                      description: On TLS 1.3, take SCRAM only as SCRAM-SHA-256-PLUS.
                      type: boolean
                    dynamicSecuritySecretRef:
                      type: object
                      required:
                        - name
                      description: Turns on dynamic security, in place of MercurioUsers and MercurioPermissionGroups. This file is its first state, copied to the volume once.
                      properties:
                        name:
                          type: string
                          maxLength: 253
                          description: A Secret in this namespace.
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                        key:
                          default: dynamic-security.json
                          description: The key within it.
                          type: string
                          maxLength: 253
                          pattern: ^[-._a-zA-Z0-9]+$
                anonymous:
                  description: Lets in clients that give no user name.
                  type: object
                  properties:
                    rules:
                      description: The topics that they get. Needed unless an ACL file decides.
                      minItems: 1
                      maxItems: 1000
                      type: array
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
                    listeners:
                      description: Only on these listeners.
                      minItems: 1
                      maxItems: 16
                      type: array
                      items:
                        type: string
                        maxLength: 15
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                vhosts:
                  description: Vhosts besides `/`. Removing one discards its sessions and retained messages.
                  maxItems: 1000
                  type: array
                  items:
                    type: string
                    maxLength: 127
                    pattern: ^[^:\p{Cc}]+$
                storage:
                  description: What makes acknowledged messages outlast a pod.
                  default:
                    backend: sqlite
                    volume:
                      size: 1Gi
                  type: object
                  x-kubernetes-validations:
                    - rule: (self.backend == 'postgres') == has(self.postgres)
                      message: backend postgres and the field postgres go together
                    - rule: self.backend == 'sqlite' || (self.volume.size == '1Gi' && !has(self.volume.storageClassName))
                      message: only the backend sqlite has a volume
                  properties:
                    backend:
                      default: sqlite
                      x-kubernetes-validations:
                        - rule: self == oldSelf
                          message: "the backend cannot change: the broker would start empty"
                      description: Where sessions and messages are kept. With `memory` a restart loses them.
                      type: string
                      enum:
                        - sqlite
                        - postgres
                        - memory
                    volume:
                      description: SQLite's volume, the claim `<name>-data`. It outlives the broker.
                      default:
                        size: 1Gi
                      type: object
                      x-kubernetes-validations:
                        - rule: has(self.storageClassName) == has(oldSelf.storageClassName)
                          message: storageClassName cannot change
                      properties:
                        size:
                          default: 1Gi
                          description: It can grow if its storage class allows that.
                          type: string
                          maxLength: 20
                          pattern: ^[1-9]\d*(\.\d+)?[MGTP]i?$
                        storageClassName:
                          description: Unset, the cluster's default.
                          type: string
                          maxLength: 253
                          x-kubernetes-validations:
                            - rule: self == oldSelf
                              message: storageClassName cannot change
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    postgres:
                      description: The database, for the backend `postgres`.
                      type: object
                      required:
                        - urlSecretRef
                      properties:
                        urlSecretRef:
                          type: object
                          required:
                            - name
                          description: The database's URL, as in CloudNativePG's Secret `<cluster>-app`.
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in this namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              default: uri
                              description: The key within it.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                        caSecretRef:
                          type: object
                          required:
                            - name
                          description: Its CA, as in CloudNativePG's Secret `<cluster>-ca`.
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              description: A Secret in this namespace.
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                            key:
                              default: ca.crt
                              description: The key within it.
                              type: string
                              maxLength: 253
                              pattern: ^[-._a-zA-Z0-9]+$
                        owner:
                          description: A database serves only the broker that first used it, known as `<namespace>/<name>`. To move or rename a broker, give its old name here.
                          type: string
                          minLength: 1
                          maxLength: 255
                standby:
                  default: false
                  description: Run a second pod, which takes over when the first stops.
                  type: boolean
                bridges:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  description: Links to other brokers.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - topics
                    x-kubernetes-validations:
                      - rule: "[has(self.brokerRef), has(self.addresses)].exists_one(is, is)"
                        message: needs exactly one of brokerRef, addresses
                      - rule: "!has(self.brokerRef) || ![has(self.username), has(self.passwordSecretRef), has(self.tls), has(self.clientId)].exists(is, is)"
                        message: with brokerRef the operator supplies username, passwordSecretRef, tls and clientId
                    properties:
                      name:
                        type: string
                        maxLength: 63
                        description: Names the bridge in status, logs and metrics.
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      brokerRef:
                        type: object
                        required:
                          - name
                        description: Another MercurioBroker. The operator supplies the address, the CA and the login.
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            description: Its name.
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          namespace:
                            description: Its namespace, if another. It must then name this one in `acceptBridgesFrom`.
                            type: string
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          listener:
                            description: Its listener. Unset, the first that fits, TLS before plain.
                            type: string
                            maxLength: 15
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          vhost:
                            default: /
                            description: The vhost of the remote topics.
                            type: string
                            maxLength: 127
                            pattern: ^[^:\p{Cc}]+$
                      addresses:
                        description: Outside brokers as `host:port`, tried in turn.
                        minItems: 1
                        maxItems: 16
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 300
                      passwordSecretRef:
                        type: object
                        required:
                          - name
                        description: The password of `username`.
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
                      tls:
                        type: object
                        description: Speak TLS. `{}` is enough for a public certificate.
                        properties:
                          caSecretRef:
                            type: object
                            required:
                              - name
                            description: The authorities to trust. Unset, Node's own list.
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                description: A Secret in this namespace.
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                              key:
                                default: ca.crt
                                description: The key within it.
                                type: string
                                maxLength: 253
                                pattern: ^[-._a-zA-Z0-9]+$
                          serverName:
                            description: The name to expect in its certificate, if not the host.
                            type: string
                            minLength: 1
                            maxLength: 253
                          certificateSecretName:
                            description: A `kubernetes.io/tls` Secret with the client certificate to present.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      topics:
                        minItems: 1
                        maxItems: 100
                        type: array
                        description: What to forward. The first match decides.
                        items:
                          type: object
                          required:
                            - pattern
                          properties:
                            pattern:
                              type: string
                              minLength: 1
                              maxLength: 1024
                              description: Topic filter to forward, after the prefixes.
                            direction:
                              default: out
                              description: To the remote broker, from it, or both ways.
                              type: string
                              enum:
                                - out
                                - in
                                - both
                            qos:
                              default: 1
                              description: Highest QoS on the bridge. Only 1 and 2 survive a restart or a lost link.
                              type: integer
                              minimum: 0
                              maximum: 2
                            localPrefix:
                              description: What comes before `pattern` on this broker.
                              type: string
                              maxLength: 1024
                            remotePrefix:
                              description: What comes before `pattern` on the remote broker.
                              type: string
                              maxLength: 1024
                      protocolVersion:
                        description: 'The protocol to speak. Default: `"mqttv5"`.'
                        type: string
                        enum:
                          - mqttv5
                          - mqttv311
                      clientId:
                        description: "Client id on both brokers: `mercurio.<namespace>.<broker>.<bridge>` unless set."
                        type: string
                        minLength: 1
                        maxLength: 1024
                      username:
                        description: User name on the remote broker.
                        type: string
                        maxLength: 8192
                        pattern: ^\P{Cc}*$
                      keepalive:
                        description: "Keep-alive in seconds; 0 is none. Default: `60`."
                        type: integer
                        minimum: 0
                        maximum: 65535
                      cleanStart:
                        description: "Discard the bridge's session on the remote broker at each connection. Default: `false`."
                        type: boolean
                      sessionExpiry:
                        description: "Seconds that the remote broker keeps the session, and messages for `in` topics, while the link is down. MQTT 3.1.1 can only tell 0 from more. Default: `86400`."
                        type: integer
                        minimum: 0
                        maximum: 4294967295
                      notifications:
                        description: "Publish the state of the link, `1` or `0`, retained. Default: `true`."
                        type: boolean
                      notificationTopic:
                        description: "Where to: `$SYS/broker/connection/<client id>/state` unless set."
                        type: string
                        maxLength: 8192
                        pattern: ^\P{Cc}*$
                      notificationsLocalOnly:
                        description: "With false, the remote broker gets the state too; its `0` is the will of the bridge. Default: `true`."
                        type: boolean
                      relay:
                        description: "With false, forward nothing that came to this broker over a bridge. Default: `true`."
                        type: boolean
                      vhost:
                        description: 'The vhost of the local topics. Default: `"/"`.'
                        type: string
                        minLength: 1
                        maxLength: 255
                      maxQueuedMessages:
                        description: Messages that can wait for the remote broker. Unset, the server's value.
                        type: integer
                        minimum: 0
                      maxQueuedBytes:
                        description: Payload bytes that can wait for it. Unset, the server's value.
                        type: integer
                        minimum: 0
                      maxInflight:
                        description: QoS 1 and 2 messages sent and not yet acknowledged. Unset, 1000 or the remote's Receive Maximum, and 20 on MQTT 3.1.1.
                        type: integer
                        minimum: 1
                        maximum: 65535
                acceptBridgesFrom:
                  description: Other namespaces whose brokers may name this one in a `brokerRef`.
                  maxItems: 100
                  type: array
                  items:
                    type: object
                    required:
                      - namespace
                    properties:
                      namespace:
                        type: string
                        maxLength: 63
                        description: Brokers of this namespace may bridge to this one.
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      name:
                        description: Only the broker of this name.
                        type: string
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      vhost:
                        default: /
                        description: The vhost that they may reach.
                        type: string
                        maxLength: 127
                        pattern: ^[^:\p{Cc}]+$
                      topics:
                        default:
                          - "#"
                        description: Filters that each of their topics must lie within. `#` leaves out the `$` topics.
                        minItems: 1
                        maxItems: 100
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 1024
                plugins:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - name
                  description: WebAssembly plugins, which run in this order.
                  maxItems: 32
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    x-kubernetes-validations:
                      - rule: "[has(self.configMapRef), has(self.volume)].exists_one(is, is)"
                        message: needs exactly one of configMapRef, volume
                    properties:
                      name:
                        type: string
                        maxLength: 50
                        description: Names it in logs, metrics, `$CONTROL/<name>/...` and listeners.
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      configMapRef:
                        description: Holds a component of up to 1 MiB. A change is loaded without a restart.
                        type: object
                        required:
                          - name
                        properties:
                          name:
                            type: string
                            maxLength: 253
                            description: A ConfigMap in this namespace.
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            default: plugin.wasm
                            description: The key within its `binaryData`.
                            type: string
                            maxLength: 253
                            pattern: ^[-._a-zA-Z0-9]+$
                      volume:
                        description: Holds a component of any size.
                        type: object
                        required:
                          - name
                          - path
                        properties:
                          name:
                            type: string
                            maxLength: 63
                            description: One of `podTemplate.spec.volumes`.
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          path:
                            type: string
                            minLength: 1
                            maxLength: 1024
                            x-kubernetes-validations:
                              - rule: "!self.startsWith('/') && !self.contains('..')"
                                message: must lie within the volume
                            description: The file within it.
                      config:
                        description: "A table of strings, passed to the plugin's `init`. Default: `{}`."
                        type: object
                        additionalProperties:
                          type: string
                      allowHttp:
                        description: 'Hosts that it may send HTTP requests to, as `"host"` (port 443) or `"host:port"`. Default: `[]`.'
                        type: array
                        items:
                          type: string
                          minLength: 1
                      allowSockets:
                        description: 'Addresses that it may open TCP connections to, as `"address:port"`. Default: `[]`.'
                        type: array
                        items:
                          type: string
                          minLength: 1
                      instances:
                        description: Copies that may run calls at once; the number of CPUs unless set.
                        type: integer
                        minimum: 1
                        maximum: 1024
                      timeoutMs:
                        description: "Milliseconds that one call, or `init`, may run: at most, and unless set, `plugin_timeout`."
                        type: integer
                        minimum: 1
                      memoryMb:
                        description: "MiB of linear memory for each copy, over all its memories. Default: `64`."
                        type: integer
                        minimum: 1
                        maximum: 4096
                managementTLSSecretName:
                  description: A `kubernetes.io/tls` Secret, with which the Service `<name>-management` speaks HTTPS.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                config:
                  description: The broker's other options, named as in its TOML file.
                  type: object
                  properties:
                    server:
                      description: Options of `[server]`.
                      type: object
                      properties:
                        max_connections:
                          description: "Connections open at once, over all listeners. Default: `10000`."
                          type: integer
                          minimum: 1
                        max_connections_per_ip:
                          description: Connections open at once from one IPv4 address or IPv6 /64, over all listeners.
                          type: integer
                          minimum: 1
                        max_packet_size:
                          description: "Bytes in the largest packet a client may send. Default: `1048576`."
                          type: integer
                          minimum: 1
                          maximum: 268435455
                        max_connect_packet_size:
                          description: "Bytes in the largest CONNECT or AUTH. A WebSocket client may send twice this before login. Default: `65536`."
                          type: integer
                          minimum: 1
                          maximum: 268435455
                        connect_timeout:
                          description: "Seconds from accepting a connection to its login, all handshakes included. Default: `10`."
                          type: integer
                          minimum: 1
                          maximum: 2147483
                        max_inflight:
                          description: "QoS 1 and 2 messages sent to one client and unacknowledged. Default: `64`."
                          type: integer
                          minimum: 1
                          maximum: 65535
                        max_keepalive:
                          description: Keep-alive, in seconds, imposed on MQTT 5 clients that ask for a longer one or none.
                          type: integer
                          minimum: 1
                          maximum: 65535
                        max_queued_messages:
                          description: "Messages of any QoS that can wait for one client. Past it, `queue_overflow` applies. Default: `10000`."
                          type: integer
                          minimum: 0
                        max_queued_qos0_messages:
                          description: "Length of queue at which a client stops being given QoS 0 messages. Default: `1000`."
                          type: integer
                          minimum: 0
                        max_queued_bytes:
                          description: "Payload bytes that can wait for one client. Default: `104857600`."
                          type: integer
                          minimum: 0
                        queue_overflow:
                          description: 'What a full queue gives up: the arriving message, or its oldest ones of the same kind (QoS 0, or QoS 1 and 2). Default: `"drop_newest"`.'
                          type: string
                          enum:
                            - drop_newest
                            - drop_oldest
                        max_memory_bytes:
                          description: One budget for all queued, retained and half-received data. Near it the broker slows or refuses new work. Unset, it is a share of the memory that the process may use.
                          type: integer
                          minimum: 1048576
                        write_timeout:
                          description: "Seconds that a write to a client can stall before the connection is closed. Default: `30`."
                          type: integer
                          minimum: 1
                          maximum: 2147483
                        allow_zero_length_clientid:
                          description: "Give an id to a client that sends none, instead of refusing it. Default: `true`."
                          type: boolean
                        auto_id_prefix:
                          description: 'Start of every client id that the broker makes up. Default: `""`.'
                          type: string
                          maxLength: 1024
                          pattern: ^\P{Cc}*$
                        clientid_prefixes:
                          description: "If there are any, a client id must start with one of them. Default: `[]`."
                          type: array
                          items:
                            type: string
                        persistent_client_expiration:
                          description: Seconds that a persistent MQTT 3 session is kept after its client leaves. Unset, only `max_session_expiry` ends it.
                          type: integer
                          minimum: 0
                          maximum: 4294967294
                        max_session_expiry:
                          description: 'Most seconds that any session is kept after its client leaves, or `"unlimited"`. Default: `604800`.'
                          x-kubernetes-int-or-string: true
                        max_sessions:
                          description: Persistent sessions, connected or not. A client that would start one more is refused; resuming always works. Unset, there is no limit.
                          type: integer
                          minimum: 0
                        max_subscriptions:
                          description: "Subscriptions of one session. Default: `10000`."
                          type: integer
                          minimum: 0
                        max_topic_filter_length:
                          description: "Bytes in the longest filter that a client may subscribe to. Default: `1024`."
                          type: integer
                          minimum: 1
                          maximum: 65535
                        max_publish_rate:
                          description: Average PUBLISH packets a second from one client. A faster client is read more slowly and loses nothing. Unset, there is no limit.
                          type: integer
                          minimum: 1
                        publish_rate_burst:
                          description: Packets that a client may send at once after a pause. Unset, it equals `max_publish_rate`.
                          type: integer
                          minimum: 1
                        max_publish_bytes_rate:
                          description: As `max_publish_rate`, in payload bytes.
                          type: integer
                          minimum: 1
                        publish_bytes_burst:
                          description: As `publish_rate_burst`, in payload bytes. Unset, it equals `max_publish_bytes_rate`.
                          type: integer
                          minimum: 1
                        publish_rate_grace:
                          description: Seconds over either rate after which a client is disconnected. Unset, it is only slowed.
                          type: integer
                          minimum: 0
                          maximum: 2147483
                        max_qos:
                          description: "Highest QoS. Subscriptions are lowered to it; a publish above it closes the connection. Default: `2`."
                          type: integer
                          minimum: 0
                          maximum: 2
                        upgrade_outgoing_qos:
                          description: "Deliver at the subscription's QoS even when the message's is lower. This is not standard MQTT. Default: `false`."
                          type: boolean
                        receive_maximum:
                          description: "Receive Maximum told to MQTT 5 clients: how many of their QoS 2 publishes can be unfinished. Default: `65535`."
                          type: integer
                          minimum: 1
                          maximum: 65535
                        retain_available:
                          description: "Accept retained messages and retained wills. Default: `true`."
                          type: boolean
                        max_retained_messages:
                          description: Topics that can hold a retained message, apart from `$SYS`. Replacing or clearing one always works. Unset, there is no limit.
                          type: integer
                          minimum: 0
                        check_retain_source:
                          description: "Withhold a retained message once its publisher has lost the right to publish on that topic. Default: `false`."
                          type: boolean
                        max_topic_alias:
                          description: "Topic aliases that an MQTT 5 client may set up; 0 allows none. Default: `10`."
                          type: integer
                          minimum: 0
                          maximum: 65535
                        send_topic_aliases:
                          description: "Use topic aliases toward the MQTT 5 clients that offer to take them. Default: `false`."
                          type: boolean
                        response_information:
                          description: Response Information for MQTT 5 clients that ask for it. `%c` stands for the client id.
                          type: string
                          maxLength: 1024
                          pattern: ^\P{Cc}*$
                        shared_subscription_strategy:
                          description: "Which member of a shared subscription gets a message: each in turn, any, the same one while it keeps up, or one chosen by the publisher's client id. Connected members with room come first. Default: `\"round_robin\"`."
                          type: string
                          enum:
                            - round_robin
                            - random
                            - sticky
                            - hash
                        shared_subscription_redelivery:
                          description: "When a member's queued and unacknowledged QoS 1 messages pass to the rest of its group: as its session ends, or already as its connection does. Default: `\"session_end\"`."
                          type: string
                          enum:
                            - session_end
                            - disconnect
                        redirect:
                          description: Turns every client away, toward another server. MQTT 3 clients get Server Unavailable.
                          type: object
                          required:
                            - server_reference
                          properties:
                            server_reference:
                              type: string
                              minLength: 1
                              maxLength: 1024
                              description: The server that MQTT 5 clients are told to use.
                            permanent:
                              default: false
                              description: Answer Server Moved instead of Use Another Server.
                              type: boolean
                        login_failure_attempts:
                          description: "Failed logins that get an address banned; 0 bans none. Default: `0`, or `10` where the broker sees clients' own addresses."
                          type: integer
                          minimum: 0
                          maximum: 10000
                        login_failure_window:
                          description: "Seconds within which those failures must fall. Default: `60`."
                          type: integer
                          minimum: 1
                          maximum: 2147483
                        login_failure_ban:
                          description: "Seconds that the ban lasts. Default: `300`."
                          type: integer
                          minimum: 1
                          maximum: 315360000
                        plugin_timeout:
                          description: "Seconds that a login, topic check or plugin call may take. A slower one is a refusal. Default: `5`."
                          type: integer
                          minimum: 1
                          maximum: 2147483
                        plugin_tick_interval:
                          description: "Seconds between plugins' ticks, and looks for expired tokens, bans and cached HTTP answers. Default: `1`."
                          type: integer
                          minimum: 1
                          maximum: 2147483
                        sys_interval:
                          description: "Seconds between updates of `$SYS`; 0 publishes nothing there. Default: `10`."
                          type: integer
                          minimum: 0
                          maximum: 2147483
                    storage:
                      description: Options of `[storage]`.
                      type: object
                      properties:
                        lease_timeout:
                          description: "Seconds of silence after which another broker may take the PostgreSQL database over. Default: `6`."
                          type: integer
                          minimum: 2
                          maximum: 3600
                        pool_size:
                          description: "Most PostgreSQL connections for reading and writing. One more holds the lock. Default: `16`."
                          type: integer
                          minimum: 1
                          maximum: 1024
                        pool_timeout:
                          description: "Seconds to wait for a PostgreSQL connection. A write that gets none is tried again. Default: `5`."
                          type: integer
                          minimum: 1
                          maximum: 2147483
                    logging:
                      description: Options of `[logging]`.
                      type: object
                      properties:
                        level:
                          description: '`trace`, `debug`, `info`, `warn`, `error` or `off`, then any levels for single modules: `"info,session=debug"`. One that cannot be read gives `info` and a warning. Default: `"info"`.'
                          type: string
                        format:
                          description: Unset, it is text on a terminal and JSON lines anywhere else.
                          type: string
                          enum:
                            - text
                            - json
                        connection_messages:
                          description: "Log each connect and disconnect. A `level` that names the module `connections` overrides it. Default: `true`."
                          type: boolean
                image:
                  description: Unset, the operator's own, which follows its upgrades.
                  type: string
                  minLength: 1
                imagePullPolicy:
                  description: As in a Pod.
                  type: string
                  enum:
                    - Always
                    - IfNotPresent
                    - Never
                imagePullSecrets:
                  description: As in a Pod.
                  type: array
                  items:
                    type: object
                    required:
                      - name
                    properties:
                      name:
                        type: string
                        maxLength: 253
                        description: A Secret in this namespace.
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                resources:
                  description: As in a container. Unset, it requests 50m CPU and 256Mi, with a limit of 1Gi.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                nodeSelector:
                  description: As in a Pod.
                  type: object
                  additionalProperties:
                    type: string
                tolerations:
                  description: As in a Pod.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                affinity:
                  description: As in a Pod.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                topologySpreadConstraints:
                  description: As in a Pod. Unset, a pair is spread over nodes, and over zones if it can be.
                  type: array
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                priorityClassName:
                  description: As in a Pod.
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                podTemplate:
                  type: object
                  description: Merged over the broker's pod. It cannot set the service account, host namespaces, host paths or privilege.
                  properties:
                    metadata:
                      description: As in a Pod.
                      type: object
                      properties:
                        labels:
                          description: As in a Pod.
                          type: object
                          additionalProperties:
                            type: string
                        annotations:
                          description: As in a Pod.
                          type: object
                          additionalProperties:
                            type: string
                    spec:
                      description: As in a Pod.
                      type: object
                      properties:
                        containers:
                          description: Sidecars, and changes to the container `broker`.
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - name
                          items:
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 63
                                description: Entries of one name are merged.
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              image:
                                description: As in a Pod.
                                type: string
                              imagePullPolicy:
                                description: As in a Pod.
                                type: string
                              command:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: string
                              args:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: string
                              workingDir:
                                description: As in a Pod.
                                type: string
                              restartPolicy:
                                description: As in a Pod.
                                type: string
                              env:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              envFrom:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              ports:
                                description: As in a Pod.
                                maxItems: 32
                                type: array
                                items:
                                  type: object
                                  required:
                                    - containerPort
                                  properties:
                                    containerPort:
                                      type: integer
                                      description: As in a Pod.
                                    name:
                                      description: As in a Pod.
                                      type: string
                                    protocol:
                                      description: As in a Pod.
                                      type: string
                                    hostPort:
                                      description: Refused.
                                      type: integer
                                      x-kubernetes-validations:
                                        - rule: "false"
                                          message: an override may not set this
                              resources:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              volumeMounts:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              lifecycle:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              startupProbe:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              readinessProbe:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              livenessProbe:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              securityContext:
                                description: As in a Pod.
                                type: object
                                properties:
                                  runAsUser:
                                    description: As in a Pod.
                                    type: integer
                                    minimum: 1
                                  runAsGroup:
                                    description: As in a Pod.
                                    type: integer
                                    minimum: 1
                                  readOnlyRootFilesystem:
                                    description: As in a Pod.
                                    type: boolean
                                  privileged:
                                    description: Refused.
                                    type: boolean
                                    x-kubernetes-validations:
                                      - rule: "false"
                                        message: an override may not set this
                                  allowPrivilegeEscalation:
                                    description: Refused.
                                    type: boolean
                                    x-kubernetes-validations:
                                      - rule: "false"
                                        message: an override may not set this
                                  capabilities:
                                    description: Refused.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    x-kubernetes-validations:
                                      - rule: "false"
                                        message: an override may not set this
                        initContainers:
                          description: As in a Pod.
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - name
                          items:
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 63
                                description: Entries of one name are merged.
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              image:
                                description: As in a Pod.
                                type: string
                              imagePullPolicy:
                                description: As in a Pod.
                                type: string
                              command:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: string
                              args:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: string
                              workingDir:
                                description: As in a Pod.
                                type: string
                              restartPolicy:
                                description: As in a Pod.
                                type: string
                              env:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              envFrom:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              ports:
                                description: As in a Pod.
                                maxItems: 32
                                type: array
                                items:
                                  type: object
                                  required:
                                    - containerPort
                                  properties:
                                    containerPort:
                                      type: integer
                                      description: As in a Pod.
                                    name:
                                      description: As in a Pod.
                                      type: string
                                    protocol:
                                      description: As in a Pod.
                                      type: string
                                    hostPort:
                                      description: Refused.
                                      type: integer
                                      x-kubernetes-validations:
                                        - rule: "false"
                                          message: an override may not set this
                              resources:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              volumeMounts:
                                description: As in a Pod.
                                type: array
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              lifecycle:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              startupProbe:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              readinessProbe:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              livenessProbe:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              securityContext:
                                description: As in a Pod.
                                type: object
                                properties:
                                  runAsUser:
                                    description: As in a Pod.
                                    type: integer
                                    minimum: 1
                                  runAsGroup:
                                    description: As in a Pod.
                                    type: integer
                                    minimum: 1
                                  readOnlyRootFilesystem:
                                    description: As in a Pod.
                                    type: boolean
                                  privileged:
                                    description: Refused.
                                    type: boolean
                                    x-kubernetes-validations:
                                      - rule: "false"
                                        message: an override may not set this
                                  allowPrivilegeEscalation:
                                    description: Refused.
                                    type: boolean
                                    x-kubernetes-validations:
                                      - rule: "false"
                                        message: an override may not set this
                                  capabilities:
                                    description: Refused.
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    x-kubernetes-validations:
                                      - rule: "false"
                                        message: an override may not set this
                        volumes:
                          description: As in a Pod.
                          maxItems: 64
                          type: array
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys:
                            - name
                          items:
                            type: object
                            required:
                              - name
                            properties:
                              name:
                                type: string
                                maxLength: 63
                                description: Entries of one name are merged.
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                              configMap:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              csi:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              downwardAPI:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              emptyDir:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              ephemeral:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              image:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              persistentVolumeClaim:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              projected:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              secret:
                                description: As in a Pod.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                              hostPath:
                                description: Refused.
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                x-kubernetes-validations:
                                  - rule: "false"
                                    message: an override may not set this
                        dnsConfig:
                          description: As in a Pod.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        dnsPolicy:
                          description: As in a Pod.
                          type: string
                        hostAliases:
                          description: As in a Pod.
                          type: array
                          items:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        runtimeClassName:
                          description: As in a Pod.
                          type: string
                        schedulerName:
                          description: As in a Pod.
                          type: string
                        shareProcessNamespace:
                          description: As in a Pod.
                          type: boolean
                        terminationGracePeriodSeconds:
                          description: As in a Pod.
                          type: integer
                          minimum: 0
                        securityContext:
                          description: As in a Pod.
                          type: object
                          properties:
                            runAsUser:
                              description: As in a Pod.
                              type: integer
                              minimum: 1
                            runAsGroup:
                              description: As in a Pod.
                              type: integer
                              minimum: 1
                            fsGroup:
                              description: As in a Pod.
                              type: integer
                              minimum: 1
                            supplementalGroups:
                              description: As in a Pod.
                              type: array
                              items:
                                type: integer
                                minimum: 1
                        serviceAccountName:
                          description: Refused.
                          type: string
                          x-kubernetes-validations:
                            - rule: "false"
                              message: an override may not set this
                        serviceAccount:
                          description: Refused.
                          type: string
                          x-kubernetes-validations:
                            - rule: "false"
                              message: an override may not set this
                        automountServiceAccountToken:
                          description: Refused.
                          type: boolean
                          x-kubernetes-validations:
                            - rule: "false"
                              message: an override may not set this
                        hostNetwork:
                          description: Refused.
                          type: boolean
                          x-kubernetes-validations:
                            - rule: "false"
                              message: an override may not set this
                        hostPID:
                          description: Refused.
                          type: boolean
                          x-kubernetes-validations:
                            - rule: "false"
                              message: an override may not set this
                        hostIPC:
                          description: Refused.
                          type: boolean
                          x-kubernetes-validations:
                            - rule: "false"
                              message: an override may not set this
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
                activePod:
                  description: The pod that serves clients.
                  type: string
                version:
                  description: The version that it runs.
                  type: string
                adminSecret:
                  description: The Secret with the administrator's login.
                  type: string
                endpoints:
                  description: Where clients connect.
                  type: array
                  items:
                    type: object
                    required:
                      - listener
                      - url
                    properties:
                      listener:
                        type: string
                        description: The listener's name.
                      url:
                        type: string
                        description: Its address within the cluster.
                      externalUrl:
                        description: Its address on the Service's load balancer.
                        type: string
                bridges:
                  description: Each bridge, a topology's included.
                  type: array
                  items:
                    type: object
                    required:
                      - name
                      - state
                    properties:
                      name:
                        type: string
                        description: The bridge's name; `<topology>.<remote broker>` for one of a topology.
                      state:
                        type: string
                        enum:
                          - Connected
                          - Disconnected
                          - Invalid
                        description: "`Invalid`: it cannot be set up as written, and runs as it last did."
                      message:
                        description: Why it is not connected.
                        type: string
                rolledOutGeneration:
                  description: The last generation that every pod came to run.
                  type: integer
