{{- if .Values.alertmanager.enabled }}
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
