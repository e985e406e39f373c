{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "depbroker.name" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "depbroker.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "depbroker.selector" . | nindent 6 }}
  endpoints:
    - port: {{ include "depbroker.scheme" . }}
      scheme: {{ include "depbroker.scheme" . }}
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
      {{- if .Values.tls.enabled }}
      tlsConfig:
        serverName: {{ include "depbroker.host" . | quote }}
        ca:
          secret:
            name: {{ include "depbroker.tlsSecret" . | quote }}
            key: ca.crt
      {{- end }}
{{- end }}
