---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    servicebinding.io/provisioned-service: "true"
  name: dependencies.depbroker.dev
spec:
  group: depbroker.dev
  names:
    categories:
    - depbroker
    kind: Dependency
    listKind: DependencyList
    plural: dependencies
    singular: dependency
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.app
      name: App
      type: string
    - jsonPath: .status.uri
      name: URI
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.pods
      name: Pods
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.servedBy
      name: Served by
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          A Dependency gives the pods of its namespace a Secret with the address of one
          app, and keeps that Secret current.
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
            description: DependencySpec says which app is needed, and how its address
              is delivered.
            properties:
              app:
                description: |-
                  App is the one that is needed, or dependency-bundle for all of the
                  consumer's at once. The default is this object's name.
                type: string
              configMapName:
                description: ConfigMapName is a ConfigMap to write in place of a Secret,
                  with the same keys.
                type: string
              consumer:
                description: |-
                  Consumer names the app that has the dependency. It decides which side of a
                  move serves it.
                type: string
              dependencies:
                description: |-
                  Dependencies are the apps that a bundle requires. With neither list, both
                  come from the consumer's manifest.
                items:
                  type: string
                type: array
              format:
                description: 'Format is the set of keys: v2 (the default) or servicebinding.'
                enum:
                - v2
                - servicebinding
                type: string
              keys:
                additionalProperties:
                  type: string
                description: |-
                  Keys are the Secret's keys, in place of a format. Each value is text with
                  placeholders, such as "{host}:{port}" or, in a bundle, "{cart:host}:{cart:port}".
                type: object
              mergeSecret:
                description: |-
                  MergeSecret is for a bundle. It names a Secret of this namespace with the key
                  cdappconfig.json, such as Clowder's. The bundle's endpoints replace that
                  file's, and its other fields, such as database and kafka, are kept.
                type: string
              mountPath:
                description: MountPath is where pods mount the Secret. With it, the
                  Secret carries the CA too.
                type: string
              optionalDependencies:
                description: OptionalDependencies are the apps that a bundle has if
                  they exist.
                items:
                  type: string
                type: array
              plan:
                description: |-
                  Plan is one of the app's endpoints. The default is its only plan, or else
                  its only public one. That choice is kept for as long as the app has the plan.
                type: string
              restart:
                description: |-
                  Restart rolls the Deployments, StatefulSets and DaemonSets that use the
                  Secret when it changes.
                type: boolean
              route:
                description: Route is the pathPrefix of one of the app's routes, to
                  be added to the URI.
                type: string
              secretName:
                description: SecretName is the Secret to write. The default is <name>-binding.
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            default:
              observedGeneration: -1
            description: DependencyStatus is what the broker made of a Dependency.
            properties:
              app:
                description: App is the one that the Secret is for or, while there
                  is none, the one asked for.
                type: string
              binding:
                description: Binding names the Secret, as servicebinding.io asks of
                  a Provisioned Service.
                properties:
                  changedAt:
                    description: ChangedAt is when they last changed.
                    type: string
                  hash:
                    description: Hash is that of its keys and values.
                    type: string
                  name:
                    description: Name is the Secret's, or configmap/NAME.
                    type: string
                  revision:
                    description: Revision counts their versions, from 1.
                    format: int64
                    type: integer
                type: object
              broker:
                description: Broker is the one that wrote this status, as namespace/release.
                type: string
              conditions:
                description: Conditions has Ready, and PodsCurrent if the broker updates
                  pods.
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
              mergeSecret:
                description: MergeSecret is the one that the Secret's other fields
                  came from.
                type: string
              observedGeneration:
                default: -1
                description: ObservedGeneration is the generation that the broker
                  has acted on, or -1 for none.
                format: int64
                type: integer
              plan:
                description: Plan is the one that the Secret is for.
                type: string
              pods:
                description: 'Pods counts the started pods that use the Secret: those
                  with today''s values, and all.'
                type: string
              servedBy:
                description: |-
                  ServedBy is local, remote, or a private copy with the object that declares it.
                  A bundle names each app that is not local.
                type: string
              uri:
                description: URI is the one in the Secret or, with keys, its host
                  and port. A bundle has none.
                type: string
              writtenAt:
                description: |-
                  WrittenAt is when the broker first saw that the API server had the Secret's
                  values. A pod that started earlier may have older ones.
                type: string
            type: object
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
