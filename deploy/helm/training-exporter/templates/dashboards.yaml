{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "training.name" $ }}-{{ base $path | trimPrefix "training-" | trimSuffix ".json" }}
  labels: {{ merge (include "training.labels" $ | fromYaml) $.Values.dashboards.labels | toJson }}
  annotations: {{ toJson $.Values.dashboards.annotations }}
data:
  {{ base $path }}: | {{- $.Files.Get $path | nindent 4 }}
{{- end }}
{{- end }}
