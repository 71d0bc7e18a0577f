"""Snapshots to metric families; the only place that spells a metric name."""
