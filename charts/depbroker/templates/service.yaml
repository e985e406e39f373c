{{- $scheme := include "depbroker.scheme" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "depbroker.metadata" (list .) | nindent 2 }}
  {{- with (.Values.service).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with (.Values.service).type }}
  type: {{ . }}
  {{- end }}
  selector:
    {{- include "depbroker.selector" . | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      port: {{ .Values.tls.enabled | ternary 443 80 }}
      targetPort: {{ $scheme }}
