---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: apps.depbroker.dev
spec:
  group: depbroker.dev
  names:
    categories:
    - depbroker
    kind: App
    listKind: AppList
    plural: apps
    singular: app
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scope
      name: Scope
      type: string
    - jsonPath: .spec.remote.cluster
      name: Remote
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Serving")].status
      name: Serving
      type: string
    - jsonPath: .status.conditions[?(@.type=="ServiceMissing")].reason
      name: Warning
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
        description: An App is something that other apps can depend on.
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
            description: AppSpec says where an app listens, and to whom it may be
              offered.
            properties:
              dependencies:
                description: Dependencies names the apps that this one cannot run
                  without.
                items:
                  type: string
                type: array
              deployments:
                description: Deployments are the parts of the app, each on its own
                  host.
                items:
                  description: A Deployment is one part of an app.
                  properties:
                    external:
                      description: External says that Hostname is outside the cluster,
                        so callers trust the system's CAs.
                      type: boolean
                    hostname:
                      description: |-
                        Hostname is a DNS name or an IP address. The default is
                        <service>.<namespace>.svc; a remote app has no default.
                      type: string
                    name:
                      description: Name is a DNS label, and the name of the public
                        plan.
                      type: string
                    private:
                      description: Private is offered as the plan <deployment>.private.
                      properties:
                        apiPaths:
                          description: APIPaths are the path prefixes served. They
                            are never part of a URI.
                          items:
                            type: string
                          type: array
                        authenticated:
                          description: |-
                            Authenticated says that callers must send a token. The default is false
                            in this cluster and true for a remote app.
                          type: boolean
                        h2cPort:
                          description: H2CPort speaks HTTP/2 without TLS. It is never
                            chosen for a URI.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        h2cTLSPort:
                          description: H2CTLSPort speaks HTTP/2 with TLS. It is never
                            chosen for a URI.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        port:
                          description: Port has no TLS.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        protocol:
                          description: |-
                            Protocol is http (the default) or grpc, which give http:// or https://. Any
                            other word, such as redis or tcp, is the URI's scheme.
                          type: string
                        tlsPort:
                          description: TLSPort has TLS, and is preferred to Port.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    public:
                      description: Public is offered as the plan <deployment>.
                      properties:
                        apiPaths:
                          description: APIPaths are the path prefixes served. They
                            are never part of a URI.
                          items:
                            type: string
                          type: array
                        authenticated:
                          description: |-
                            Authenticated says that callers must send a token. The default is false
                            in this cluster and true for a remote app.
                          type: boolean
                        h2cPort:
                          description: H2CPort speaks HTTP/2 without TLS. It is never
                            chosen for a URI.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        h2cTLSPort:
                          description: H2CTLSPort speaks HTTP/2 with TLS. It is never
                            chosen for a URI.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        port:
                          description: Port has no TLS.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                        protocol:
                          description: |-
                            Protocol is http (the default) or grpc, which give http:// or https://. Any
                            other word, such as redis or tcp, is the URI's scheme.
                          type: string
                        tlsPort:
                          description: TLSPort has TLS, and is preferred to Port.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    service:
                      description: Service is the Kubernetes Service. The default
                        is <app>-<deployment>.
                      type: string
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              description:
                description: Description is shown in the catalog.
                type: string
              free:
                description: Free is what the app's plans say of their cost. The default
                  is true.
                type: boolean
              isolate:
                description: Isolate asks for NetworkPolicies that let only the app's
                  dependents reach it.
                type: boolean
              optionalDependencies:
                description: OptionalDependencies names the apps that this one uses
                  if they exist.
                items:
                  type: string
                type: array
              remote:
                description: Remote marks an app that runs in another cluster.
                nullable: true
                properties:
                  cluster:
                    description: Cluster names the other cluster, for people to read.
                    type: string
                  serves:
                    description: |-
                      Serves lists the consumers that get this app in place of the local one of
                      the same name: app, namespace/app, or * for all.
                    items:
                      type: string
                    type: array
                  unchecked:
                    description: Unchecked lets those consumers move even if the broker
                      can't reach this app.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              routing:
                description: Routing puts the app on a gateway, and adds the plan
                  <deployment>.gateway.
                properties:
                  authenticated:
                    description: Authenticated says that the gateway asks for a token.
                      The default is true.
                    type: boolean
                  deployment:
                    description: |-
                      Deployment is the one behind the hostname. It may be left out where the
                      app has only one.
                    type: string
                  enforceAtGateway:
                    description: |-
                      EnforceAtGateway adds a SecurityPolicy that lets in only the tokens of the
                      Peers to which the app is exported.
                    type: boolean
                  gateway:
                    description: Gateway is public (the default) or internal.
                    enum:
                    - public
                    - internal
                    type: string
                  hostname:
                    description: Hostname is the name that the gateway serves the
                      app under.
                    type: string
                  publicRoutes:
                    description: PublicRoutes are forwarded without a token.
                    items:
                      description: A Route is a path that the gateway forwards.
                      properties:
                        pathPrefix:
                          description: PathPrefix is the path, from its first slash.
                          type: string
                        pathType:
                          description: |-
                            PathType is PathPrefix or Exact. The default is PathPrefix in routes, and
                            Exact in publicRoutes.
                          enum:
                          - PathPrefix
                          - Exact
                          type: string
                        port:
                          description: |-
                            Port is a port of the deployment's Service. The default is the
                            deployment's plain public port.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                      required:
                      - pathPrefix
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  routes:
                    description: Routes are the paths that the gateway forwards. With
                      none, it forwards all.
                    items:
                      description: A Route is a path that the gateway forwards.
                      properties:
                        pathPrefix:
                          description: PathPrefix is the path, from its first slash.
                          type: string
                        pathType:
                          description: |-
                            PathType is PathPrefix or Exact. The default is PathPrefix in routes, and
                            Exact in publicRoutes.
                          enum:
                          - PathPrefix
                          - Exact
                          type: string
                        port:
                          description: |-
                            Port is a port of the deployment's Service. The default is the
                            deployment's plain public port.
                          format: int32
                          maximum: 65535
                          minimum: 1
                          type: integer
                      required:
                      - pathPrefix
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  streaming:
                    description: Streaming keeps the gateway from timing out long
                      responses.
                    type: boolean
                  tls:
                    description: TLS says that the gateway speaks HTTPS. The default
                      is true.
                    type: boolean
                type: object
                x-kubernetes-preserve-unknown-fields: true
              scope:
                description: |-
                  Scope is Cluster (the default), Granted (only where a policy grants the
                  app) or Namespace (only in its own namespace).
                enum:
                - Cluster
                - Granted
                - Namespace
                nullable: true
                type: string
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
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
    subresources:
      status: {}
