"""Console logs: what a job printed, from bytes to steps, values and a verdict."""
