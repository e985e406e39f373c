{{- if include "depbroker.gate" . }}
{{- $name := include "depbroker.gateName" . | quote }}
{{- /* --reuse-values from an older chart brings no defaults. */}}
{{- $replicas := dig "replicas" 2 .Values.gate | int }}
{{- $resources := dig "resources" (fromYaml "{requests: {cpu: 50m, memory: 64Mi}, limits: {memory: 256Mi}}") .Values.gate }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "depbroker.gateMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "depbroker.gateMetadata" . | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "depbroker.gateMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "depbroker.gateMetadata" . | nindent 2 }}
spec:
  selector:
    {{- include "depbroker.gateSelector" . | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "depbroker.gateMetadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "depbroker.gateSelector" . | nindent 6 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "depbroker.gateMetadata" . | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "depbroker.gateSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "depbroker.gateLabels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false # they would set DEPBROKER_* variables, which are read as flags
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "depbroker.gateSelector" . | nindent 14 }}
      containers:
        - name: gate
          image: {{ include "depbroker.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [gate, "--listen=:8006"]
          ports:
            - {name: http, containerPort: 8006}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          {{- /* The image has no sleep program, and the kubelet has its own only from 1.30. */}}
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until every node has taken the pod out of the Service
          {{- end }}
          resources:
            {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
