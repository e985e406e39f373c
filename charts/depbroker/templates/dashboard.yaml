{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ print (include "depbroker.name" .) "-dashboard" | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "depbroker.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  depbroker.json: |
    {{- .Files.Get "dashboards/depbroker.json" | trim | nindent 4 }}
{{- end }}
