"""Bytes to observations: discovery, tailing and one module per format."""
