{{- $reader := .Values.reader }}
{{- if $reader.claimName }}
{{- $component := list . "reader" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "training.name" . }}-reader
  labels: {{- include "training.selector" $component | nindent 4 }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "training.selector" $component | nindent 6 }}
  template:
    metadata: {{- include "training.podMetadata" $component | nindent 6 }}
    spec:
      {{- include "training.pod" . | nindent 6 }}
      containers:
        - name: exporter
          {{- include "training.container" (list . $reader.securityContext) | nindent 10 }}
          args:
            - serve
            - --config=/etc/training-exporter/config.yml
            - --listen=:9606
            - --state-dir=/var/lib/training-exporter
            - {{ printf "--origin=%v" $reader.origin | quote }}
            - --devices=none
            - {{ quote $reader.mountPath }}
          ports: [{name: http, containerPort: 9606}]
          {{- include "training.probes" .Values.config.web | nindent 10 }}
          resources: {{ toJson $reader.resources }}
          volumeMounts:
            {{- include "training.mounts" . | nindent 12 }}
            - {name: state, mountPath: /var/lib/training-exporter}
            - {name: runs, mountPath: {{ quote $reader.mountPath }}, readOnly: true}
      volumes:
        {{- include "training.volumes" (list . "exporter.yml") | nindent 8 }}
        - name: runs
          persistentVolumeClaim: {claimName: {{ quote $reader.claimName }}, readOnly: true}
        - name: state
          {{- with $reader.stateClaimName }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
{{- end }}
