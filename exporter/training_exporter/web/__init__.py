"""The HTTP side: /metrics, health and the status page."""
