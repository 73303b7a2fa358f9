"""Exponential families, divergences, centroids and induced priors, in pure JAX."""
