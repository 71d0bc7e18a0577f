"""Backfill and reports, on the same sources and runs as the exporter."""
