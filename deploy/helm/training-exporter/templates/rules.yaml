{{- $monitoring := .Values.monitoring }}
{{- $alerts := .Values.config.alerts | default dict }}
{{- if $monitoring.enabled }}
{{- /* Helm can put links into the shipped rules, but only `init` can put thresholds in. */}}
{{- if and (omit $alerts "grafana_url" "runbook_url") (not $monitoring.rules) }}
{{- fail "thresholds under config.alerts need rule files from `training-exporter init` in monitoring.rules; see docs/cluster.md" }}
{{- end }}
{{- range $path, $_ := .Files.Glob "files/rules/*.yml" }}
{{- $name := base $path | trimSuffix ".yml" }}
{{- $text := get $monitoring.rules $name | default ($.Files.Get $path) }}
{{- with $alerts.grafana_url }}{{ $text = replace "http://localhost:3000" (trimSuffix "/" .) $text }}{{ end }}
{{- with $alerts.runbook_url }}{{ $text = replace "http://localhost:9606/runbooks" . $text }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "training.name" $ }}-{{ $name }}
  labels: {{ merge (include "training.labels" $ | fromYaml) $monitoring.labels | toJson }}
spec: {{- $text | nindent 2 }}
{{- end }}
{{- end }}
