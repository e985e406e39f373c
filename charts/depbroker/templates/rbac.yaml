apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "depbroker.metadata" (list .) | nindent 2 }}
{{- if .Values.kubernetes }}
{{- $role := include "depbroker.clusterName" . | quote }}
{{- $dependencies := include "depbroker.dependencies" . }}
{{- $updatePods := include "depbroker.updatePods" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
rules:
  - apiGroups: [depbroker.dev]
    resources: [apps, catalogpolicies, peers]
    verbs: [get, list, watch]
  - apiGroups: [depbroker.dev]
    resources: [apps/status, catalogpolicies/status, peers/status]
    verbs: [patch]
  - apiGroups: [cloud.redhat.com]
    resources: [clowdapps, clowdapprefs, clowdenvironments]
    verbs: [get, list, watch]
  - apiGroups: [reconcilers.nebari.dev]
    resources: [nebariapps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, services]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - nonResourceURLs: [/openid/v1/jwks]
    verbs: [get]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  {{- if $dependencies }}
  - apiGroups: [depbroker.dev]
    resources: [dependencies]
    verbs: [get, list, watch]
  - apiGroups: [depbroker.dev]
    resources: [dependencies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: {{ list (include "depbroker.dependencySecrets" . | replace "true" "secrets") (include "depbroker.dependencyConfigMaps" . | replace "true" "configmaps") | compact | toJson }}
    verbs: [get, list, watch, create, update, delete]
  {{- end }}
  {{- if .Values.refreshSecrets }}
  - apiGroups: [servicecatalog.k8s.io]
    resources: [servicebindings, serviceinstances]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, {{ if $updatePods }}list, watch, {{ end }}patch]
  {{- end }}
  {{- if $updatePods }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch]
  {{- end }}
  {{- if and $updatePods $dependencies }}
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get, patch]
  {{- end }}
  {{- if .Values.applyNetworkPolicies }}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, update, delete]
  {{- end }}
  {{- if .Values.applyRoutes }}
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, gatewayclasses]
    verbs: [list, watch]
  - apiGroups: [traefik.io]
    resources: [middlewares]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [gateway.envoyproxy.io]
    resources: [backendtrafficpolicies, securitypolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [depbroker.dev]
    resources: [apps/finalizers]
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "depbroker.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- if or .Values.database.existingSecret .Values.clusterCA.configMap .Values.peerSecrets (include "depbroker.gate" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "depbroker.metadata" (list .) | nindent 2 }}
rules:
  {{- with .Values.clusterCA.configMap }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ quote . }}]
    verbs: [list, watch]
  {{- end }}
  {{- if include "depbroker.gate" . }}
  - apiGroups: [""]
    resources: [configmaps] # the gate's rules
    verbs: [list, watch, create, update, delete]
  {{- end }}
  {{- with .Values.peerSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [get]
  {{- end }}
  {{- if .Values.database.existingSecret }}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create] # which RBAC can't limit by name
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [depbroker]
    verbs: [get, update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "depbroker.metadata" (list .) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "depbroker.name" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "depbroker.name" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
