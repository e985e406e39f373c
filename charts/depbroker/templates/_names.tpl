{{- define "depbroker.name" -}}
{{- $name := contains "depbroker" .Release.Name | ternary .Release.Name (print .Release.Name "-depbroker") -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside a namespace, where two releases may have one name. */}}
{{- define "depbroker.clusterName" -}}
{{ include "depbroker.name" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "depbroker.host" -}}
{{ include "depbroker.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "depbroker.scheme" -}}
{{ .Values.tls.enabled | ternary "https" "http" }}
{{- end -}}

{{- define "depbroker.url" -}}
{{ include "depbroker.scheme" . }}://{{ include "depbroker.host" . }}
{{- end -}}

{{- define "depbroker.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end -}}

{{- define "depbroker.keySecret" -}}
{{ .Values.key.existingSecret | default (print (include "depbroker.name" .) "-key") }}
{{- end -}}

{{- define "depbroker.tlsSecret" -}}
{{ .Values.tls.existingSecret | default (print (include "depbroker.name" .) "-tls") }}
{{- end -}}

{{- define "depbroker.loginSecret" -}}
{{ .Values.clusterServiceBroker.existingSecret | default (print (include "depbroker.name" .) "-cluster-auth") }}
{{- end -}}

{{- define "depbroker.selector" -}}
app.kubernetes.io/name: depbroker
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "depbroker.labels" -}}
{{ include "depbroker.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service | quote }}
{{- end -}}

{{/* Takes (list $ NAME), or (list $) for the release's own name. */}}
{{- define "depbroker.metadata" -}}
{{- $root := first . -}}
name: {{ rest . | first | default (include "depbroker.name" $root) | quote }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "depbroker.labels" $root | nindent 2 }}
{{- end -}}

{{/* A Service's name has at most 63 characters. */}}
{{- define "depbroker.gateName" -}}
{{ include "depbroker.name" . | trunc 58 | trimSuffix "-" }}-gate
{{- end -}}

{{- define "depbroker.gateURL" -}}
{{ .Values.gate.url | default (printf "http://%s.%s.svc" (include "depbroker.gateName" .) .Release.Namespace) }}
{{- end -}}

{{/* The name differs from the broker's, so that its Service and its ServiceMonitor don't select the gate. */}}
{{- define "depbroker.gateSelector" -}}
app.kubernetes.io/name: depbroker-gate
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "depbroker.gateLabels" -}}
{{ merge (include "depbroker.gateSelector" . | fromYaml) (include "depbroker.labels" . | fromYaml) | toYaml }}
{{- end -}}

{{- define "depbroker.gateMetadata" -}}
name: {{ include "depbroker.gateName" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "depbroker.gateLabels" . | nindent 2 }}
{{- end -}}
