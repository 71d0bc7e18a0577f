"""Observations to run state: grouping, tag roles and lifecycle."""
