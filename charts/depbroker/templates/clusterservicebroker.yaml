{{- if .Values.clusterServiceBroker.enabled }}
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ClusterServiceBroker
metadata:
  name: {{ include "depbroker.name" . | quote }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
spec:
  url: {{ include "depbroker.url" . | quote }}
  {{- if and .Values.tls.enabled .Values.clusterServiceBroker.caBundle }}
  caBundle: {{ b64enc .Values.clusterServiceBroker.caBundle | quote }}
  {{- end }}
  authInfo:
    basic:
      secretRef:
        name: {{ include "depbroker.loginSecret" . | quote }}
        namespace: {{ .Release.Namespace | quote }}
  relistBehavior: Duration
  relistDuration: 5m0s
{{- end }}
