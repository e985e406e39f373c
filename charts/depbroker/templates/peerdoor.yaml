{{- with .Values.peerDoor }}
{{- if .enabled }}
{{- $name := print (include "depbroker.name" $ | trunc 57 | trimSuffix "-") "-peers" }}
{{- $routed := (.gateway).name }}
{{- $port := empty $routed | ternary 443 80 }}
apiVersion: v1
kind: Service
metadata:
  {{- include "depbroker.metadata" (list $ $name) | nindent 2 }}
  {{- with (.service).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ if $routed }}ClusterIP{{ else }}{{ (.service).type | default "LoadBalancer" }}{{ end }}
  selector:
    {{- include "depbroker.selector" $ | nindent 4 }}
  ports:
    - {name: peers, port: {{ $port }}, targetPort: peers}
{{- if $routed }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "depbroker.metadata" (list $ $name) | nindent 2 }}
spec:
  parentRefs:
    - name: {{ quote $routed }}
      namespace: {{ .gateway.namespace | default $.Release.Namespace | quote }}
      sectionName: {{ required "peerDoor.gateway.sectionName must name a listener with TLS, since peers send a password" .gateway.sectionName | quote }}
  hostnames: [{{ quote .hostname }}]
  rules:
    - matches: [{path: {type: PathPrefix, value: /peers}}]
      timeouts: {request: 60s} # a peer waits up to 25 s for a change
      backendRefs: [{name: {{ quote $name }}, port: {{ $port }}}]
{{- end }}
{{- end }}
{{- end }}
