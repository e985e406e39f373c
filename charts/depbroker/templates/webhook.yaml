{{- if include "depbroker.webhook" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "depbroker.clusterName" . | quote }}
  labels:
    {{- include "depbroker.labels" . | nindent 4 }}
  {{- with dig "webhook" "annotations" dict .Values.AsMap }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: validate.depbroker.dev
    clientConfig:
      service: {namespace: {{ .Release.Namespace | quote }}, name: {{ include "depbroker.name" . | quote }}, path: /admission}
      {{- /* Otherwise the field is the broker's to write, or that of a controller which an annotation asks. */}}
      {{- if and (.Values.webhook).caBundle (not (.Values.webhook).annotations) }}
      caBundle: {{ b64enc .Values.webhook.caBundle | quote }}
      {{- end }}
    rules:
      - apiGroups: [depbroker.dev]
        apiVersions: [v1]
        resources: [apps, catalogpolicies, dependencies, peers]
        operations: [CREATE, UPDATE]
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore # the broker judges what gets past as it loads it
    timeoutSeconds: 3
{{- end }}
