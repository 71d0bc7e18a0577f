"""Channels to runs."""
