{{- $report := .Values.config.report | default dict }}
{{- $reader := .Values.reader }}
{{- if $report.schedule }}
{{- if not (regexMatch "^([01]?[0-9]|2[0-3]):[0-5][0-9]$" (toString $report.schedule)) }}
{{- fail "config.report.schedule must be a time of day, such as \"08:00\"" }}
{{- end }}
{{- $time := splitList ":" $report.schedule }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "training.name" . }}-report
  labels: {{- include "training.selector" (list . "report") | nindent 4 }}
spec:
  schedule: "{{ last $time | atoi }} {{ first $time | atoi }} * * *"
  {{- with $report.timezone }}
  timeZone: {{ quote . }}
  {{- end }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A second try would repeat the report to those who got the first.
      backoffLimit: 0
      activeDeadlineSeconds: 7200
      template:
        metadata: {{- include "training.podMetadata" (list . "report") | nindent 10 }}
        spec:
          {{- include "training.pod" . | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: report
              {{- include "training.container" (list . $reader.securityContext) | nindent 14 }}
              args:
                - report
                - --config=/etc/training-exporter/config.yml
                - --send
                - --output=/tmp
                - {{ quote $reader.mountPath }}
              env:
                - {name: TRAINING_EXPORTER_ORIGIN, value: {{ quote $reader.origin }}}
                {{- range $name, $value := .Values.relay.env }}
                - {name: {{ quote $name }}, value: {{ quote $value }}}
                {{- end }}
              resources: {{ toJson $reader.resources }}
              volumeMounts:
                {{- include "training.mounts" . | nindent 16 }}
                - {name: runs, mountPath: {{ quote $reader.mountPath }}, readOnly: true}
          volumes:
            {{- include "training.volumes" (list . "config.yml") | nindent 12 }}
            - name: runs
              persistentVolumeClaim:
                claimName: {{ required "the report reads the shared volume: set reader.claimName" $reader.claimName | quote }}
                readOnly: true
{{- end }}
