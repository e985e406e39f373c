{{- if .Values.clusterServiceBroker.enabled }}
{{- if and .Values.tls.enabled (not .Values.clusterServiceBroker.caBundle) (not (include "depbroker.hasPolicies" .)) }}
  {{- fail (printf "before Kubernetes 1.30, the broker gets no right to its ClusterServiceBroker, since nothing could limit that right to the CA; set clusterServiceBroker.caBundle to ca.crt from the Secret %s (on a new install, first install without clusterServiceBroker.enabled)" (include "depbroker.tlsSecret" .)) }}
{{- end }}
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
