---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: peers.depbroker.dev
spec:
  group: depbroker.dev
  names:
    categories:
    - depbroker
    kind: Peer
    listKind: PeerList
    plural: peers
    singular: peer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Imported")].reason
      name: Import
      type: string
    - jsonPath: .status.conditions[?(@.type=="Imported")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A Peer says all that this cluster has to do with another.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PeerSpec says which apps go each way, and how the other cluster's
              pods are recognised.
            properties:
              export:
                description: |-
                  Export selects the apps that the other cluster may import, as a policy's
                  entries do. An app with scope Granted needs its exact name.
                items:
                  description: |-
                    An Entry selects plans. It is written as a string, "app" or "app/plan" with
                    * and ? as wildcards, or as a Selector.
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              import:
                description: Import takes apps from the other cluster's broker.
                properties:
                  apps:
                    description: Apps are the names, or patterns, that the peer may
                      offer here.
                    items:
                      type: string
                    type: array
                  caFile:
                    description: CAFile holds the CA behind the URL, beside PasswordFile.
                      The default is the system's CAs.
                    type: string
                  hostnames:
                    description: |-
                      Hostnames are where those apps may be: each a host, or *. and a domain.
                      Consumers send their tokens there.
                    items:
                      type: string
                    type: array
                  passwordFile:
                    description: PasswordFile holds the password, and is relative
                      to the file that holds this Peer.
                    type: string
                  scope:
                    description: 'Scope is the widest scope of an imported app: Cluster
                      (the default) or Granted.'
                    enum:
                    - Cluster
                    - Granted
                    nullable: true
                    type: string
                  secretName:
                    description: |-
                      SecretName is a Secret in the broker's namespace, with the key password and
                      optionally ca.crt.
                    type: string
                  serves:
                    additionalProperties:
                      items:
                        type: string
                      type: array
                    description: |-
                      Serves lists, for each app that also runs here, the consumers that get the
                      imported one: app, namespace/app, or * for all.
                    type: object
                  unchecked:
                    description: |-
                      Unchecked names the apps to which consumers move even if the other cluster says that
                      they aren't serving, or the broker can't reach them.
                    items:
                      type: string
                    type: array
                  url:
                    description: URL is the other broker's, with /peers/ and the name
                      of its Peer for this cluster.
                    type: string
                required:
                - apps
                - hostnames
                - url
                type: object
                x-kubernetes-preserve-unknown-fields: true
              tokens:
                description: Tokens lets the other cluster's pods through the gateway,
                  to the exported apps.
                properties:
                  issuer:
                    description: Issuer is the claim iss of those tokens.
                    type: string
                  jwks:
                    description: JWKS is the keys themselves, as `kubectl get --raw
                      /openid/v1/jwks` prints them.
                    type: string
                  jwksURI:
                    description: JWKSURI is where the issuer's keys can be fetched,
                      with no login.
                    type: string
                  namespaces:
                    description: |-
                      Namespaces of that cluster may call an exported app that is Granted or isolated,
                      beside those that its broker reports. "*" stands for all.
                    items:
                      type: string
                    type: array
                required:
                - issuer
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: Status is what the broker made of an object.
            properties:
              conditions:
                description: Conditions has Ready, whose message gives the object's
                  errors, if any.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                default: -1
                description: ObservedGeneration is the generation that the broker
                  has acted on, or -1 for none.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
