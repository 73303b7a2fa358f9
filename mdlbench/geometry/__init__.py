"""Exponential families, divergences, centroids and induced priors. docs/geometry.md explains the public names."""

from mdlbench.geometry.hierarchy import fit_layers
from mdlbench.geometry.measures import centroid, code_length, divergence, fisher_metric, log_prior
from mdlbench.geometry.members import bernoullis, categoricals, gaussians, poissons

__all__ = [
    "bernoullis",
    "categoricals",
    "centroid",
    "code_length",
    "divergence",
    "fisher_metric",
    "fit_layers",
    "gaussians",
    "log_prior",
    "poissons",
]
