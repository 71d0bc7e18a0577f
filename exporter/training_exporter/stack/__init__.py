"""Renders the Prometheus, Alertmanager and Grafana bundle and runs the servers."""
