"""Alertmanager webhooks to chat services."""
