{{/*
Each gives "true" or nothing. After `helm upgrade --reuse-values` from a chart that
lacked a value, even the map that holds it is missing.
*/}}
{{- define "depbroker.dependencies" -}}
{{- if (.Values.dependencies).enabled }}true{{ end -}}
{{- end -}}

{{- define "depbroker.gate" -}}
{{- if (.Values.gate).enabled }}true{{ end -}}
{{- end -}}

{{- define "depbroker.updatePods" -}}
{{- if kindIs "invalid" .Values.updatePods -}}
{{- include "depbroker.dependencies" . -}}
{{- else if .Values.updatePods }}true{{ end -}}
{{- end -}}

{{/* The API server calls a webhook only over TLS, and must be told whom to trust. */}}
{{- define "depbroker.wantsWebhook" -}}
{{- if and .Values.kubernetes .Values.tls.enabled (dig "webhook" "enabled" true .Values.AsMap) }}true{{ end -}}
{{- end -}}

{{- define "depbroker.webhook" -}}
{{- $given := or (dig "webhook" "caBundle" "" .Values.AsMap) (dig "webhook" "annotations" dict .Values.AsMap) -}}
{{- if include "depbroker.wantsWebhook" . -}}
{{- if or (not .Values.tls.existingSecret) $given (lookup "v1" "Secret" .Release.Namespace (include "depbroker.tlsSecret" .) | dig "data" "ca.crt" "") }}true{{ end -}}
{{- end -}}
{{- end -}}
