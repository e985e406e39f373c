{{- /* The rights by which the broker keeps its own Secrets, and gives out its CA. The admission policy narrows them. */ -}}
{{- $managed := include "depbroker.managed" . | splitList "," | compact }}
{{- $name := include "depbroker.name" . }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace) }}
{{- $read := list }}{{ $written := list }}{{ $given := list }}
{{- range $managed }}
  {{- if eq . "webhook" }}
    {{- $read = append $read (include "depbroker.tlsSecret" $) }}
    {{- $given = append $given (list "admissionregistration.k8s.io" "validatingwebhookconfigurations" (include "depbroker.clusterName" $)) }}
  {{- else if eq . "cluster-service-broker" }}
    {{- /* service-catalog takes a change only from one who may read the login. */}}
    {{- $read = concat $read (list (include "depbroker.tlsSecret" $) (include "depbroker.loginSecret" $)) }}
    {{- $given = append $given (list "servicecatalog.k8s.io" "clusterservicebrokers" $name) }}
  {{- else }}
    {{- $written = append $written (print $name "-" .) }}
  {{- end }}
{{- end }}
{{- if $managed }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "depbroker.metadata" (list . (print $name "-own")) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ concat $read $written | uniq | toJson }}
    verbs: [get, watch]
  {{- if $written }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create] # which RBAC can't limit by name
  {{- end }}
  {{- with without $written (print $name "-key") }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson . }}
    verbs: [update]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "depbroker.metadata" (list . (print $name "-own")) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ print $name "-own" | quote }}}
subjects: {{ toJson $subjects }}
{{- end }}
{{- if $given }}
{{- $role := print (include "depbroker.clusterName" .) ".ca" | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
rules:
  {{- range $given }}
  - apiGroups: [{{ index . 0 }}]
    resources: [{{ index . 1 }}]
    resourceNames: [{{ index . 2 | quote }}]
    verbs: [get, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: {{ toJson $subjects }}
{{- end }}
