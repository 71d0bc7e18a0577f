"""The dashboards as code. `python -m grafana.source` rewrites grafana/dashboards/."""
