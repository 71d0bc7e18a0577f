"""The PDF report: gather (model), then lay out (document) or summarise (digest)."""
