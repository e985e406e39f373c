---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: catalogpolicies.depbroker.dev
spec:
  group: depbroker.dev
  names:
    categories:
    - depbroker
    kind: CatalogPolicy
    listKind: CatalogPolicyList
    plural: catalogpolicies
    singular: catalogpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespaces
      name: Namespaces
      type: string
    - jsonPath: .spec.namespaceSelector
      name: Selector
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A CatalogPolicy decides which namespaces see which plans.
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
            description: |-
              CatalogPolicySpec holds a policy's lists. An empty list is not the same as
              an absent one.
            properties:
              blacklist:
                description: Blacklist hides all that it matches.
                items:
                  description: |-
                    An Entry selects plans. It is written as a string, "app" or "app/plan" with
                    * and ? as wildcards, or as a Selector.
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              grant:
                description: Grant shows what it matches to the policy's namespaces,
                  whatever the shared catalog holds.
                items:
                  description: |-
                    An Entry selects plans. It is written as a string, "app" or "app/plan" with
                    * and ? as wildcards, or as a Selector.
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
              namespaceSelector:
                description: NamespaceSelector adds the namespaces whose labels it
                  matches.
                nullable: true
                properties:
                  matchExpressions:
                    description: MatchExpressions are further requirements.
                    items:
                      description: A LabelRequirement is about one label.
                      properties:
                        key:
                          description: Key is the label's.
                          type: string
                        operator:
                          description: Operator is In, NotIn, Exists or DoesNotExist.
                          type: string
                        values:
                          description: Values are for In and NotIn.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: MatchLabels are labels that the namespace must have,
                      with these values.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              namespaces:
                description: |-
                  Namespaces are names or patterns. Without it or NamespaceSelector, the
                  policy shapes the shared catalog.
                items:
                  type: string
                nullable: true
                type: array
              whitelist:
                description: Whitelist hides all that it does not match. Empty, it
                  hides everything.
                items:
                  description: |-
                    An Entry selects plans. It is written as a string, "app" or "app/plan" with
                    * and ? as wildcards, or as a Selector.
                  x-kubernetes-preserve-unknown-fields: true
                nullable: true
                type: array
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
