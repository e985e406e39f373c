{{- $name := include "depbroker.name" . }}
{{- $scheme := include "depbroker.scheme" . }}
{{- $inline := or .Values.apps .Values.policies .Values.peers }}
{{- $database := .Values.database.existingSecret }}
{{- $dependencies := include "depbroker.dependencies" . }}
{{- $updatePods := include "depbroker.updatePods" . }}
{{- $managed := include "depbroker.managed" . }}
{{- $door := .Values.peerDoor | default dict }}
{{- $caVolume := and .Values.clusterCA.configMap (not .Values.kubernetes) }}
{{- if and (gt (int .Values.replicas) 1) (not $database) }}
  {{- fail "more than one replica needs a database, since only one process may open a volume's store; set database.existingSecret to a Secret with a PostgreSQL URL" }}
{{- end }}
{{- if not .Values.kubernetes }}
  {{- if or .Values.publishers $dependencies .Values.refreshSecrets .Values.applyRoutes }}
    {{- fail "publishers, dependencies.enabled, refreshSecrets and applyRoutes need kubernetes: true" }}
  {{- else if .Values.applyNetworkPolicies }}
    {{- fail "applyNetworkPolicies needs kubernetes: true" }}
  {{- else if include "depbroker.gate" . }}
    {{- fail "gate.enabled needs kubernetes: true" }}
  {{- else if not (or $inline .Values.extraArgs) }}
    {{- fail "nothing to serve; set apps, or kubernetes: true" }}
  {{- end }}
{{- end }}
{{- if and $dependencies (not (or (include "depbroker.dependencySecrets" .) (include "depbroker.dependencyConfigMaps" .))) }}
  {{- fail "with dependencies.secrets: false, a Dependency could write nothing; set dependencies.configMaps: true" }}
{{- end }}
{{- if and $dependencies .Values.refreshSecrets (not (include "depbroker.dependencySecrets" .)) }}
  {{- fail "refreshSecrets needs the right to every Secret, which dependencies.secrets: false takes away" }}
{{- end }}
{{- if and $door.enabled (not (or .Values.tls.enabled ($door.gateway).name)) }}
  {{- fail "peerDoor needs tls.enabled or a Gateway, since peers send a password" }}
{{- end }}
{{- if and $door.enabled (not $door.hostname) }}
  {{- fail "peerDoor.enabled needs peerDoor.hostname, the name that peers call" }}
{{- end }}
{{- if and $updatePods (not (or $dependencies .Values.refreshSecrets)) }}
  {{- fail "updatePods needs dependencies.enabled or refreshSecrets" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "depbroker.metadata" (list .) | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  strategy:
    {{- if $database }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    type: Recreate # one process at a time may open the store
    {{- end }}
  selector:
    matchLabels:
      {{- include "depbroker.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "depbroker.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name | quote }}
      automountServiceAccountToken: {{ or .Values.kubernetes (ne $managed "") }}
      enableServiceLinks: false # they would set DEPBROKER_* variables, which are read as flags
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and $database (not .Values.topologySpreadConstraints) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "depbroker.selector" . | nindent 14 }}
      {{- end }}
      containers:
        - name: depbroker
          image: {{ include "depbroker.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - --listen=:8005
            - --check-targets
            - --name={{ $name }}
            {{- with $managed }}
            - --manage={{ . }}
            {{- end }}
            {{- with .Values.tls.existingSecret }}
            - --tls-secret={{ . }}
            {{- end }}
            {{- if contains "cluster-auth" $managed }}
            - --cluster-password-issued={{ .Values.clusterServiceBroker.passwordIssued }}
            {{- end }}
            {{- if $door.enabled }}
            - --peers-listen=:8006
            - {{ if ($door.gateway).name }}--peers-plain{{ else }}--tls-hosts={{ $door.hostname }}{{ end }}
            {{- end }}
            {{- with .Values.maxInstances }}
            - --max-instances={{ int64 . }}
            {{- end }}
            {{- with .Values.maxBindings }}
            - --max-bindings={{ int64 . }}
            {{- end }}
            {{- with .Values.maxBytes }}
            - --max-bytes={{ kindIs "string" . | ternary . (int64 .) }}
            {{- end }}
            {{- with .Values.key.replaces }}
            - --replace-key={{ . }}
            {{- end }}
            {{- with .Values.waitTimeout }}
            - {{ print "--wait-timeout=" . | quote }}
            {{- end }}
            {{- if .Values.tls.enabled }}
            - --tls-cert-file=/etc/depbroker/tls/tls.crt
            - --tls-key-file=/etc/depbroker/tls/tls.key
            {{- end }}
            {{- if $caVolume }}
            - --ca-file=/etc/depbroker/cluster-ca/ca.crt
            - --ca-optional
            {{- else if .Values.clusterCA.configMap }}
            - --ca-configmap={{ .Values.clusterCA.configMap }}
            - --ca-configmap-key={{ .Values.clusterCA.key | default "ca.crt" }}
            {{- end }}
            {{- if $inline }}
            - --manifests=/etc/depbroker/manifests
            - --default-namespace={{ .Release.Namespace }}
            {{- end }}
            {{- if .Values.kubernetes }}
            - --kubernetes
            {{- /* --reuse-values from an older chart brings no defaults. */}}
            {{- if ne (toString .Values.forgetDeletedNamespaces) "false" }}
            - --forget-deleted-namespaces
            {{- end }}
            {{- end }}
            {{- with .Values.publishers }}
            - {{ print "--publishers=" (join "," .) | quote }}
            {{- end }}
            {{- if $dependencies }}
            - --dependencies
            - {{ print "--release=" .Release.Name | quote }}
            {{- if include "depbroker.dependencyConfigMaps" . }}
            - --dependency-configmaps
            - --dependency-secrets={{ include "depbroker.dependencySecrets" . | default "false" }}
            {{- end }}
            {{- end }}
            {{- if $updatePods }}
            - --update-pods
            {{- with .Values.restartsPerMinute }}
            - --restarts-per-minute={{ int64 . }}
            {{- end }}
            {{- end }}
            {{- if .Values.refreshSecrets }}
            - --refresh-secrets
            {{- end }}
            {{- if .Values.applyRoutes }}
            - --apply-routes
            {{- end }}
            {{- if include "depbroker.gate" . }}
            - {{ print "--gate-url=" (include "depbroker.gateURL" .) | quote }}
            {{- end }}
            {{- if .Values.applyNetworkPolicies }}
            - --apply-network-policies
            {{- end }}
            {{- with .Values.alwaysAllow }}
            - --always-allow={{ join "," . }}
            {{- end }}
            {{- $flags := dict "namespace" "gateway-namespace" "podsNamespace" "gateway-pods-namespace" "name" "gateway-name" "internalName" "internal-gateway-name" "httpsSection" "https-section" "httpSection" "http-section" }}
            {{- range $field, $flag := $flags }}
            {{- with get $.Values.gateway $field }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          # These are not arguments, so that commands run by `kubectl exec` have them too.
          env:
            {{- if $database }}
            - name: DEPBROKER_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: {{ quote $database }}, key: {{ quote .Values.database.key }}}
            {{- else }}
            - name: DEPBROKER_DATA_DIR
              value: /var/lib/depbroker
            {{- end }}
            {{- with (.Values.resources | default dict).limits }}
            {{- $unit := regexFind "[A-Za-z]*$" (toString .memory) }}
            {{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
            {{- with mulf (trimSuffix $unit (toString .memory)) (get $units $unit) 0.6 | int64 }}
            # 60% of the memory limit. Go then frees one large manifest before the next fills the rest.
            - name: GOMEMLIMIT
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            - name: DEPBROKER_KEY_FILE
              value: /etc/depbroker/key/key
            - name: DEPBROKER_URL
              value: {{ include "depbroker.url" . | quote }}
            {{- if .Values.tls.enabled }}
            - name: DEPBROKER_CA_BUNDLE_FILE
              value: /etc/depbroker/tls/ca.crt
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: {{ $scheme }}
              containerPort: 8005
            {{- if $door.enabled }}
            - name: peers
              containerPort: 8006
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- /* The image has no sleep program, and the kubelet has its own only from 1.30. */}}
          {{- if and $database (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until every node has taken the pod out of the Service
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- if not $database }}
            - {name: data, mountPath: /var/lib/depbroker}
            {{- end }}
            - {name: key, mountPath: /etc/depbroker/key}
            {{- if .Values.tls.enabled }}
            - {name: tls, mountPath: /etc/depbroker/tls}
            {{- end }}
            {{- if $caVolume }}
            - {name: cluster-ca, mountPath: /etc/depbroker/cluster-ca, readOnly: true}
            {{- end }}
            {{- if $inline }}
            - {name: manifests, mountPath: /etc/depbroker/manifests, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if not $database }}
        - name: data
          {{- if .Values.persistence.enabled }}
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default $name | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
        {{- /* The broker copies a Secret that it keeps itself into memory. */}}
        - name: key
          {{- with .Values.key.existingSecret }}
          secret:
            secretName: {{ quote . }}
            items: [{key: key, path: key}]
          {{- else }}
          emptyDir: {medium: Memory}
          {{- end }}
        {{- if .Values.tls.enabled }}
        - name: tls
          {{- with .Values.tls.existingSecret }}
          secret:
            secretName: {{ quote . }}
          {{- else }}
          emptyDir: {medium: Memory}
          {{- end }}
        {{- end }}
        {{- if $caVolume }}
        - name: cluster-ca
          configMap:
            name: {{ quote .Values.clusterCA.configMap }}
            items: [{key: {{ quote .Values.clusterCA.key }}, path: ca.crt}]
            optional: true # the broker reports a mistyped name, and serves without a CA
        {{- end }}
        {{- if $inline }}
        - name: manifests
          configMap:
            name: {{ print $name "-manifests" | quote }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
