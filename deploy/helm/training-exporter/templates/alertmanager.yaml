{{- if .Values.alertmanager.enabled }}
{{- if and (include "training.guarded" .Values.config.relay) (not .Values.alertmanager.config) }}
{{- fail "the shipped routes cannot reach a guarded relay: set alertmanager.config from `training-exporter init`; see docs/cluster.md" }}
{{- end }}
{{- $text := .Values.alertmanager.config | default (.Files.Get "files/alertmanager/alertmanager.yml") }}
{{- $relay := printf "://%s-relay.%s.svc:9607/" (include "training.name" .) .Release.Namespace }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "training.name" . }}-alertmanager
  labels: {{- include "training.labels" . | nindent 4 }}
stringData:
  # The operator mounts this Secret's other keys in /etc/alertmanager/config.
  alertmanager.yaml: | {{- $text | replace "://relay:9607/" $relay | replace "templates/*.tmpl" "/etc/alertmanager/config/*.tmpl" | nindent 4 }}
  {{- range $path, $_ := .Files.Glob "files/alertmanager/templates/*.tmpl" }}
  {{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
