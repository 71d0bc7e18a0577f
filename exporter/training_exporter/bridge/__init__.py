"""Serves metrics from inside a training process."""
