apiVersion: 1
providers:
  - name: training-exporter
    type: file
    folder: Training
    allowUiUpdates: false
    options:
      path: /etc/grafana/dashboards
