# Generated: thresholds and links come from the `alerts:` block of the config, by way of
# `training-exporter init`. In a checkout, edit stack/templates/ and run `make rules`.
#
# Whether the monitoring itself works.
groups:
  - name: training-monitoring
    rules:
      - alert: Watchdog
        expr: |
          vector(1)
        labels:
          severity: info
        annotations:
          summary: The alerting chain works
          description: >-
            Always firing. The relay pings heartbeat_url for as long as it keeps arriving.
          dashboard_url: >-
            http://localhost:3000/d/training-overview
          runbook_url: "http://localhost:9606/runbooks#watchdog"

      - alert: TrainingExporterDown
        expr: |
          up{job="training-exporter"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: An exporter cannot be reached
          description: >-
            Prometheus cannot scrape {{ $labels.instance }}. Its runs and cards are not watched, and the machine may be down.
          host: >-
            {{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}
          dashboard_url: >-
            http://localhost:3000/d/training-devices?var-instance={{ $labels.instance | urlquery }}
          runbook_url: "http://localhost:9606/runbooks#trainingexporterdown"

      - alert: TrainingExporterUnhealthy
        expr: |
          training_exporter_healthy == 0 unless on (instance) training_exporter_root_up == 0
          or group without (alertstate, severity, notify) (ALERTS{alertname="TrainingExporterUnhealthy",alertstate="firing"}) and on (job, instance) up == 0
        for: 1m
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: An exporter stopped following its files
          description: >-
            The exporter at {{ $labels.instance }} answers but has stopped reading, so its runs are not watched.
          host: >-
            {{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}
          dashboard_url: >-
            http://localhost:3000/d/training-overview
          runbook_url: "http://localhost:9606/runbooks#trainingexporterunhealthy"

      # A path that does not exist yet is waited for; one that was there and went is not.
      - alert: TrainingFolderUnreadable
        expr: |
          training_exporter_root_up == 0
          or max_over_time(training_exporter_root_exists[10m]) == 0 and training_exporter_root_exists offset 1h
          or max_over_time(training_exporter_root_exists[10m]) == 0 and max_over_time(training_exporter_root_exists[1h]) == 1
          or group without (alertstate, severity, notify) (ALERTS{alertname="TrainingFolderUnreadable",alertstate="firing"}) and on (job, instance) up == 0
        for: 1m
        keep_firing_for: 1m
        labels:
          severity: warning
        annotations:
          summary: A watched folder cannot be read
          description: >-
            The exporter at {{ $labels.instance }} cannot read {{ $labels.root }}: it is missing, forbidden or on a dead mount. Runs in it are not watched.
          host: >-
            {{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}
          message: >-
            {{ $labels.root }}
          dashboard_url: >-
            http://localhost:3000/d/training-overview
          runbook_url: "http://localhost:9606/runbooks#trainingfolderunreadable"

      - alert: TrainingSeriesDropped
        expr: |
          training_exporter_series_dropped > 0
        for: 10m
        keep_firing_for: 10m
        labels:
          severity: info
          notify: once
        annotations:
          summary: An exporter has reached its series limit
          description: >-
            {{ $of := printf `instance=%q` $labels.instance }}The exporter at {{ $labels.instance }} leaves {{ with printf `training_exporter_series_dropped{%[1]s} or last_over_time(training_exporter_series_dropped{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }} series out of each scrape.
          host: >-
            {{ with printf `training_exporter_build_info{%[1]s} or last_over_time(training_exporter_build_info{%[1]s}[1h])` (printf `instance=%q` $labels.instance) | query }}{{ . | first | label "host" }}{{ end }}
          value: >-
            {{ $of := printf `instance=%q` $labels.instance }}{{ with printf `training_exporter_series_dropped{%[1]s} or last_over_time(training_exporter_series_dropped{%[1]s}[1h])` $of | query }}{{ . | first | value | printf "%.0f" }}{{ end }}
          dashboard_url: >-
            http://localhost:3000/d/training-overview
          runbook_url: "http://localhost:9606/runbooks#trainingseriesdropped"

      - alert: TrainingRelayDown
        expr: |
          up{job="training-exporter-relay"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The chat relay cannot be reached
          description: >-
            Prometheus cannot scrape the relay at {{ $labels.instance }}. No chat message is sent; mail still is.
          dashboard_url: >-
            http://localhost:3000/d/training-overview
          runbook_url: "http://localhost:9606/runbooks#trainingrelaydown"

      # The wait lets a retry succeed first.
      - alert: TrainingRelayFailing
        expr: |
          training_relay_last_failure_timestamp_seconds > time() - 3600
          unless training_relay_last_success_timestamp_seconds >= training_relay_last_failure_timestamp_seconds
          or group without (alertstate, severity, notify) (ALERTS{alertname="TrainingRelayFailing",alertstate="firing"}) and on (job, instance) up == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Chat messages are not being delivered
          description: >-
            The relay at {{ $labels.instance }} could not deliver its latest message to {{ $labels.target }} ({{ $labels.type }}).
          message: >-
            {{ $labels.target }}
          dashboard_url: >-
            http://localhost:3000/d/training-overview
          runbook_url: "http://localhost:9606/runbooks#trainingrelayfailing"

      - alert: TrainingMailFailing
        expr: |
          sum without (integration, reason) (
            increase(alertmanager_notifications_failed_total{job="alertmanager",integration="email"}[1h])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: Alert mail is not being delivered
          description: >-
            Alertmanager at {{ $labels.instance }} failed to send mail in the last hour. Its log says why.
          dashboard_url: >-
            http://localhost:3000/d/training-overview
          runbook_url: "http://localhost:9606/runbooks#trainingmailfailing"
