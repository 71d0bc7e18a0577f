"""One small pure module per kind of incident."""
