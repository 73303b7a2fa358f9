"""Gaussian and Student-t cells as NumPyro distributions. NumPyro is imported only when one is built."""

from typing import Any

import numpy as np

from mdlbench.families.base.family import NumPyroForm
from mdlbench.families.gaussian.normal import Normal, stretched


def _full_normal(mean: Any, root: Any) -> Any:
    import numpyro.distributions as dist

    return dist.MultivariateNormal(mean, scale_tril=root)


def _full_student(mean: Any, root: Any, dof: Any) -> Any:
    import numpyro.distributions as dist

    return dist.MultivariateStudentT(dof, mean, root)


def _diagonal_normal(mean: Any, deviations: Any) -> Any:
    import numpyro.distributions as dist

    return dist.Normal(mean, deviations).to_event(1)


def _diagonal_student(mean: Any, deviations: Any, dof: Any) -> Any:
    """A standard t that is stretched, so that no cell needs a matrix of its own."""
    import numpyro.distributions as dist

    width = mean.shape[-1]
    standard = dist.MultivariateStudentT(dof, np.zeros(width, mean.dtype), np.eye(width, dtype=mean.dtype))
    return dist.TransformedDistribution(standard, dist.transforms.AffineTransform(mean, deviations))


def _low_rank_normal(mean: Any, loadings: Any, noise: Any) -> Any:
    import numpyro.distributions as dist

    return dist.LowRankMultivariateNormal(mean, loadings, noise)


def normal_form(cells: Normal, centre: np.ndarray, scale: np.ndarray) -> NumPyroForm:
    """See `Family.numpyro_form`."""
    mean = centre + scale * cells.mean
    covariance = stretched(cells.covariance, scale)
    if cells.loadings is not None:
        loadings = (cells.loadings * scale).mT
        if cells.dof is None:
            return NumPyroForm(_low_rank_normal, (mean, loadings, covariance))
        covariance = loadings @ loadings.mT + covariance[..., None] * np.eye(len(scale))  # NumPyro has no low-rank t
    is_full = covariance.ndim == 3
    root = np.linalg.cholesky(covariance) if is_full else np.sqrt(covariance)
    if cells.dof is None:
        return NumPyroForm(_full_normal if is_full else _diagonal_normal, (mean, root))
    return NumPyroForm(_full_student if is_full else _diagonal_student, (mean, root, cells.dof))
