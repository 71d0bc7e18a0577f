# Generated: `training-exporter init` writes this file from your config. In a checkout, edit
# stack/templates/ and run `make rules`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

# The rules rely on these job names.
scrape_configs:
  - job_name: training-exporter
    static_configs:
      - targets: ["exporter:9606"]
  - job_name: training-exporter-relay
    static_configs:
      - targets: ["relay:9607"]
  - job_name: alertmanager
    static_configs:
      - targets: ["alertmanager:9093"]
