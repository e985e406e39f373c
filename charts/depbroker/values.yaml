# Each value has a comment above it, from which `make generate` writes docs/values.md.

image:
  # Where your nodes can pull the image. Build it, and push it there.
  repository: depbroker
  # Empty means the chart's appVersion.
  tag: ""
  # Pins the image, as in `sha256:...`.
  digest: ""
  # The container's imagePullPolicy.
  pullPolicy: IfNotPresent
# For the broker's pods, the gate's and a backup's.
imagePullSecrets: []

# The number of pods. More than one needs a database.
replicas: 1
database:
  # Keeps instances and bindings in PostgreSQL, and not on a volume. A Secret with a URL such
  # as `postgres://user:password@host:5432/database`. Also grants the right to hold the Lease.
  existingSecret: ""
  # The URL's key in that Secret.
  key: url
podDisruptionBudget:
  # Makes a PodDisruptionBudget, if there is more than one replica.
  enabled: true
  # How many pods a drain may take away at once: a number or a percentage.
  maxUnavailable: 1

# The most instances that one namespace may have.
maxInstances: 100000
# The most bindings that one namespace may have.
maxBindings: 100000
# How much of the store one namespace may fill.
maxBytes: 128Mi
# How long service-catalog waits for a bundle's required apps, before the broker fails the ServiceInstance.
waitTimeout: 10m

# Watches the cluster's objects, and accepts ServiceAccount tokens. With `false`, the chart
# grants only the rights to the broker's own key and certificate, and none if you bring both.
kubernetes: true
# Namespaces, or patterns such as `team-*`, whose apps may be offered to others.
# Empty means the release's namespace.
publishers: []
# When a namespace is deleted, deletes its instances and bindings, and ends its passwords.
# It has no effect with `kubernetes: false`.
forgetDeletedNamespaces: true
dependencies:
  # Gives each Dependency its Secret or ConfigMap, and keeps that current.
  enabled: false
  # Lets a Dependency write a Secret. The broker's account can then read every Secret: see SECURITY.md.
  secrets: true
  # Lets a Dependency write a ConfigMap. The broker's account can then read every ConfigMap.
  configMaps: false
# After a Secret changes, refreshes the pods that mount it, and rolls the workloads whose
# Dependency asks. Grants the rights for that. Needs `dependencies.enabled` or
# `refreshSecrets`. If null, it takes the value of `dependencies.enabled`.
updatePods: null
# The most workloads that are rolled in a minute.
restartsPerMinute: 60
rbac:
  # Lets the roles `admin` and `edit` write Apps, and `view` read them, as they do
  # Dependencies. An App can claim a hostname.
  aggregateApps: false
# Updates service-catalog's Secrets when their bindings go stale, and grants the rights for that.
refreshSecrets: false
# Keeps the HTTPRoutes, Envoy Gateway policies and Traefik Middlewares of apps that have
# routing, and grants the rights for that.
applyRoutes: false
gateway:
  # The namespace of the Gateways that those routes attach to. Empty means `envoy-gateway-system`.
  namespace: ""
  # Where the gateway's proxies run. That namespace may reach the routes' ports of an isolated
  # app. Empty means `envoy-gateway-system` on Envoy Gateway, and otherwise the Gateway's namespace.
  podsNamespace: ""
  # The public Gateway. Empty means `nebari-gateway`.
  name: ""
  # The internal Gateway. Empty means `nebari-internal-gateway`.
  internalName: ""
  # The listener for apps with TLS. Empty means `https`.
  httpsSection: ""
  # The listener for apps without TLS. Empty means `http`.
  httpSection: ""
gate:
  # Runs the gate, which checks callers' tokens for Traefik and other proxies. Lets the broker
  # write the gate's rules as ConfigMaps in the release's namespace. Needs `kubernetes`.
  enabled: false
  # The number of the gate's pods. More than one also makes a PodDisruptionBudget.
  replicas: 2
  # Where the proxies reach the gate. Empty means its Service's name in the cluster's DNS.
  url: ""
  # For the gate's container.
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
# For each app with `isolate: true`, keeps NetworkPolicies that admit only its dependents,
# and grants the rights for that.
applyNetworkPolicies: false
# Namespaces that reach every port of such an app: monitoring, an ingress controller.
alwaysAllow: []

# The Secrets that Peers name as `secretName`, in the release's namespace. Grants the right
# to read them.
peerSecrets: []

peerDoor:
  # Lets other clusters' brokers reach this one, by exposing only the path `/peers/` on a port and a Service of its own.
  enabled: false
  # The name that peers call. It goes on the HTTPRoute, or else into the broker's certificate.
  hostname: ""
  gateway:
    # Makes an HTTPRoute on this Gateway, which terminates TLS.
    name: ""
    # The Gateway's namespace. Empty means the release's namespace.
    namespace: ""
    # The Gateway's listener with TLS.
    sectionName: ""
  service:
    # The type of the door's Service, if there is no Gateway.
    type: LoadBalancer
    # For that Service.
    annotations: {}

# Apps by name, each with a `spec` and optional `metadata`. An app's namespace defaults to
# the release's.
apps: {}
# CatalogPolicies in the same form: `{sre: {spec: {namespaces: [sre], grant: [vault]}}}`.
policies: {}
# Peers in the same form.
peers: {}

clusterCA:
  # A ConfigMap in the release's namespace with the CA that signed your apps' certificates. The broker
  # copies it into bindings. It is read through the API, or with `kubernetes: false` mounted as an optional file.
  configMap: ""
  # The CA's key in that ConfigMap.
  key: ca.crt

key:
  # A Secret with the key behind every password: its `key` is `depbroker-key-v1:` and 64 hex
  # digits. Without one, the broker makes a key at its first start, and keeps it for good.
  existingSecret: ""
  # To change keys, the fingerprint of the old one, from the broker's log.
  replaces: ""

tls:
  # Serves HTTPS. The broker makes a certificate, good for ten years.
  enabled: true
  # A Secret to use instead, with `tls.crt`, `tls.key` and `ca.crt`, as cert-manager writes.
  existingSecret: ""

webhook:
  # Refuses a mistake in an App, a CatalogPolicy, a Dependency or a Peer as it is applied.
  enabled: true
  # The PEM of the broker's CA. Empty means that the broker adds it, which needs Kubernetes 1.30.
  caBundle: ""
  # Annotations for the webhook's configuration, such as one by which another controller adds that CA:
  # `{cert-manager.io/inject-ca-from: platform/depbroker}`.
  annotations: {}

persistence:
  # Keeps instances and bindings on a volume, unless there is a database. With neither, they
  # end with the pod. The chart's claim outlives the release.
  enabled: true
  # A PersistentVolumeClaim of yours to use instead.
  existingClaim: ""
  # Empty means the cluster's default.
  storageClass: ""
  # The size of the chart's claim.
  size: 1Gi

backup:
  # A PersistentVolumeClaim of yours to keep backups on, whether the broker uses a volume
  # or PostgreSQL. Naming one turns them on.
  existingClaim: ""
  # The CronJob's schedule.
  schedule: "17 3 * * *"
  # How many backups stay.
  keep: 7

clusterServiceBroker:
  # Registers the shared catalog with service-catalog, which must be installed: makes a
  # ClusterServiceBroker, and its Secret.
  enabled: false
  # The issue time of service-catalog's password. A later one gives a new password.
  passwordIssued: "2026-01-01T00:00:00Z"
  # A Secret with the `username` and `password` of `_cluster`. Empty means that the broker makes one.
  existingSecret: ""
  # The PEM of the broker's CA. Empty means that the broker adds it, which needs Kubernetes 1.30.
  caBundle: ""

serviceMonitor:
  # Makes a ServiceMonitor. Needs the Prometheus Operator.
  enabled: false
  # The time between two scrapes.
  interval: 30s
  # The ServiceMonitor's labels.
  labels: {}

prometheusRule:
  # Makes a PrometheusRule, with alerts on the series that the ServiceMonitor collects.
  enabled: false
  # The PrometheusRule's labels.
  labels: {}
  # The alerts' threshold for the share of requests that are answered with a 5xx status.
  errorPercent: 5
  # An alert fires when more requests than this are refused in a minute for one cause.
  refusalsPerMinute: 30
  # An alert fires when there have been stale or gone bindings for this long.
  bindingsFor: 1h
  # An alert fires this many days before the apps' CA or the broker's certificate expires.
  certificateDays: 14

dashboard:
  # Makes a ConfigMap with a Grafana dashboard.
  enabled: false
  # The label that Grafana's sidecar looks for.
  labels: {grafana_dashboard: "1"}

# More flags of `depbroker serve`, such as `--environment=prod`.
extraArgs: []
# More variables for the broker's container.
extraEnv: []
# More volumes for the broker's pods.
extraVolumes: []
# Where the broker's container mounts them.
extraVolumeMounts: []

service:
  # The type of the broker's Service, which exposes all of its APIs. For peers, use `peerDoor`.
  type: ClusterIP
  # For that Service.
  annotations: {}

# For the broker's container and a backup's.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

# For the broker's pods, the gate's and a backup's. It meets the `restricted` level. On OpenShift, which
# picks the ids, set `runAsUser`, `runAsGroup` and `fsGroup` to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# The name of the Service and the other objects.
fullnameOverride: ""
# For the broker's pods.
podAnnotations: {}
# For the broker's pods.
podLabels: {}
# For the broker's pods, the gate's and a backup's.
priorityClassName: ""
# For the broker's pods, the gate's and a backup's.
nodeSelector: {}
# For the broker's pods, the gate's and a backup's.
tolerations: []
# For the broker's pods.
affinity: {}
# For the broker's pods. With a database, the default spreads the replicas over nodes where possible.
topologySpreadConstraints: []
