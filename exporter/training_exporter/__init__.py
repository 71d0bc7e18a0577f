"""A Prometheus exporter that follows what training jobs already write."""
