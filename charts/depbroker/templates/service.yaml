{{- $scheme := include "depbroker.scheme" . }}
apiVersion: v1
kind: Service
metadata:
  {{- include "depbroker.metadata" (list .) | nindent 2 }}
spec:
  selector:
    {{- include "depbroker.selector" . | nindent 4 }}
  ports:
    - name: {{ $scheme }}
      port: {{ .Values.tls.enabled | ternary 443 80 }}
      targetPort: {{ $scheme }}
