{{/*
Each gives "true" or nothing. After `helm upgrade --reuse-values` from a chart that
lacked a value, even the map that holds it is missing.
*/}}
{{- define "depbroker.dependencies" -}}
{{- if (.Values.dependencies).enabled }}true{{ end -}}
{{- end -}}

{{- define "depbroker.dependencySecrets" -}}
{{- if and (.Values.dependencies).enabled (ne (toString .Values.dependencies.secrets) "false") }}true{{ end -}}
{{- end -}}

{{- define "depbroker.dependencyConfigMaps" -}}
{{- if and (.Values.dependencies).enabled .Values.dependencies.configMaps }}true{{ end -}}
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

{{- define "depbroker.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end -}}
{{- end -}}

{{/* Whoever can edit a webhook can have every Secret sent to it. So the broker may only where a policy keeps it to the CA. */}}
{{- define "depbroker.webhook" -}}
{{- if and (include "depbroker.wantsWebhook" .) (or (.Values.webhook).caBundle (.Values.webhook).annotations (include "depbroker.hasPolicies" .)) }}true{{ end -}}
{{- end -}}

{{/* What the broker keeps itself, as the words of --manage. */}}
{{- define "depbroker.managed" -}}
{{- $tls := .Values.tls }}{{ $registration := .Values.clusterServiceBroker }}{{ $parts := list -}}
{{- range $part, $kept := dict
  "key" (not .Values.key.existingSecret)
  "tls" (and $tls.enabled (not $tls.existingSecret))
  "webhook" (and (include "depbroker.webhook" .) (not (or (.Values.webhook).caBundle (.Values.webhook).annotations)))
  "cluster-auth" (and $registration.enabled (not $registration.existingSecret))
  "cluster-service-broker" (and $registration.enabled $tls.enabled (not $registration.caBundle)) -}}
{{- if $kept }}{{ $parts = append $parts $part }}{{ end -}}
{{- end -}}
{{- join "," $parts -}}
{{- end -}}
