"""A run to its verdict and its snapshot."""
