"""Simulated runs and cards."""
