apiVersion: v1
kind: Secret
metadata:
  name: {{ include "training.name" . }}
  labels: {{- include "training.labels" . | nindent 4 }}
stringData:
  config.yml: {{ toYaml .Values.config | quote }}
  # The exporters have no need of the chat and mail secrets.
  exporter.yml: {{ omit .Values.config "chat" "mail" "heartbeat_url" "relay" | toYaml | quote }}
