"""Exponential families, divergences, centroids and induced priors, for NumPy and JAX arrays alike."""
