{{- with .Values.prometheusRule }}
{{- if .enabled }}
{{- $name := include "depbroker.name" $ }}
{{- /* The labels that the ServiceMonitor gives this release's series. */}}
{{- $own := printf "namespace=%q, job=%q" $.Release.Namespace $name }}
{{- $labels := printf "namespace: %q, job: %q" $.Release.Namespace $name }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- merge (include "depbroker.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: depbroker
      rules:
        - alert: DepbrokerDown
          expr: absent(up{ {{- $own -}} } == 1)
          for: 5m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: No broker answers, so nothing can bind. Read its pod's events and log.
        {{- /* Prometheus scrapes a pod that isn't ready too, so "up" says nothing of this. */}}
        - alert: DepbrokerNotReady
          expr: min(depbroker_ready{ {{- $own -}} }) == 0
          for: 5m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: A broker runs but has no catalog, so it serves nothing. Its log says what it can't read.
        - alert: DepbrokerReloadFailed
          expr: min(depbroker_reload_success{ {{- $own -}} }) == 0
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: A change is not in service. Fix the manifest or certificate that the broker's log names.
        - alert: DepbrokerReplicasDiffer
          expr: count(count by (revision) (depbroker_catalog_info{ {{- $own -}} })) > 1
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Replicas serve different catalogs. Compare their flags and manifests, and read their logs.
        - alert: DepbrokerServerErrors
          expr: |-
            100 * sum(rate(depbroker_requests_total{ {{- $own }}, status=~"5.."}[5m]))
              / sum(rate(depbroker_requests_total{ {{- $own -}} }[5m])) > {{ .errorPercent }}
          for: 10m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: Requests are failing. Read the reason in the log lines whose result is "failed".
        - alert: DepbrokerManyRefusals
          expr: 60 * sum by (cause) (rate(depbroker_refusals_total{ {{- $own -}} }[5m])) > {{ .refusalsPerMinute }}
          for: 15m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Many requests are refused. Find the client in the log lines whose result is "refused".
        {{- /* Each replica counts the whole store, so a sum would count a binding twice. */}}
        - alert: DepbrokerStaleBindings
          expr: max(depbroker_stale_bindings{ {{- $own -}} }) > 0
          for: {{ .bindingsFor }}
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Consumers hold an old address or CA. Run "depbroker stale", and have them bind again.
        - alert: DepbrokerGoneBindings
          expr: max(depbroker_gone_bindings{ {{- $own -}} }) > 0
          for: {{ .bindingsFor }}
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Consumers have lost a plan. Run "depbroker stale", then restore the plan or unbind them.
        - alert: DepbrokerMoveIsWaiting
          expr: max by (reason) (depbroker_move_waiting_consumers{ {{- $own -}} }) > 0
          for: 15m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: Consumers that are told to move still use the local app. Run "depbroker moves", and mend what it names.
        - alert: DepbrokerMoveTargetDown
          expr: max(depbroker_move_targets_down{ {{- $own -}} }) > 0
          for: 2m
          labels: {severity: critical, {{ $labels }}}
          annotations:
            summary: Consumers have moved to an app that is down. Run "depbroker moves", then mend the app or take them out of serves.
        - alert: DepbrokerImportIsOld
          expr: max by (peer) (depbroker_peer_import_age_seconds{ {{- $own -}} }) > 300
          for: 5m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: A peer gives no good reply, so its apps stay as they were. The Peer's condition and the console say why.
        - alert: DepbrokerCAExpiring
          expr: (min(depbroker_certificate_expiry_timestamp_seconds{ {{- $own }}, certificate="ca"}) - time()) / 86400 < {{ .certificateDays }}
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The CA in bindings is near or past its end. Add its successor to the clusterCA ConfigMap.
        - alert: DepbrokerCertificateExpiring
          expr: (min(depbroker_certificate_expiry_timestamp_seconds{ {{- $own }}, certificate="serving"}) - time()) / 86400 < {{ .certificateDays }}
          for: 10m
          labels: {severity: warning, {{ $labels }}}
          annotations:
            summary: The broker's certificate is near or past its end. Renew the one in its TLS Secret.
{{- end }}
{{- end }}
