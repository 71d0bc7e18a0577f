{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.enabled }}
{{- $nodes := list }}
{{- range $vendor, $_ := .Values.vendors }}{{ $nodes = append $nodes (printf "node-%s" $vendor) }}{{ end }}
{{- range $kind := list "nodes" "reader" "relay" }}
{{- $isRelay := eq $kind "relay" }}
{{- if or (eq $kind "nodes") (and $isRelay $.Values.relay.enabled) (and (not $isRelay) $.Values.reader.claimName) }}
{{- $server := ternary $.Values.config.relay $.Values.config.web $isRelay }}
{{- $key := ternary "relayEndpoint" "exporterEndpoint" $isRelay }}
{{- if and (include "training.guarded" $server) (not (get $monitoring $key)) }}
{{- fail (printf "Prometheus cannot scrape a guarded server: give it credentials or a tlsConfig in monitoring.%s" $key) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "training.name" $ }}-{{ $kind }}
  labels: {{ merge (include "training.labels" $ | fromYaml) $monitoring.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "training.labels" $ | nindent 6 }}
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: {{ ternary $nodes (list $kind) (eq $kind "nodes") | toJson }}
  podMetricsEndpoints:
    - port: http
      interval: {{ $monitoring.interval }}
      scheme: {{ include "training.scheme" $server }}
      {{- with get $monitoring $key }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      # The rules rely on these job names, and on series that outlive a pod.
      relabelings:
        - {action: replace, targetLabel: job, replacement: training-exporter{{ if $isRelay }}-relay{{ end }}}
        {{- if eq $kind "nodes" }}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        {{- else }}
        - {action: replace, targetLabel: instance, replacement: {{ include "training.name" $ }}-{{ $kind }}}
        {{- end }}
        - {action: labeldrop, regex: pod|container|endpoint|namespace}
{{- end }}
{{- end }}
{{- end }}
