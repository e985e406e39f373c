{{- /*
For --service. Each Role may call the broker through the API server, and get a token of an account
that has no rights, and that the broker takes for its viewer or its admin. The chart binds neither.
*/ -}}
{{- if .Values.kubernetes }}
{{- $name := include "depbroker.name" . }}
{{- $scheme := include "depbroker.scheme" . }}
{{- range $user := list "viewer" "admin" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "depbroker.metadata" (list $ (print $name "-" $user)) | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "depbroker.metadata" (list $ (print $name "-" $user)) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: {{ list (print $name "-viewer") (print $name "-" $user) | uniq | toJson }}
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [{{ quote $name }}]
    verbs: [get]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: [{{ printf "%s:%s:%s" $scheme $name $scheme | quote }}]
    verbs: [get{{ if eq $user "admin" }}, create, update, patch, delete{{ end }}]
{{- end }}
{{- end }}
