"""How Gaussian cells, and their blur, are held."""

import math
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, trees

LOG_2PI = math.log(2 * math.pi)
Pair = tuple[Array, Array]


class Normal(NamedTuple):
    """Gaussian cells. They are kept as mean and covariance, since η cancels when they are tight and far out."""

    mean: Array  # (..., columns)
    covariance: Array  # (..., columns, columns), or the (..., columns) variances alone
    inverse: Pair | None = None  # a cache: the precision, and the log-determinant of the covariance
    whitener: Array | None = None  # a cache: the inverse of the covariance's Cholesky factor
    loadings: Array | None = None  # (..., factors, columns) W. The whole covariance is then `covariance + WᵀW`
    dof: Array | None = None  # (...) degrees of freedom. The cells are then Student t, with `covariance` as scale

    def widened(self, factors: Array) -> "Normal":
        """Multiply each cell's whole covariance."""
        loadings = trees.scale(factors**0.5, self.loadings)
        return Normal(self.mean, trees.scale(factors, self.covariance), loadings=loadings, dof=self.dof)


class NormalBlur(NamedTuple):
    variance: Array  # (fits, columns) that is added to each row
    spread: Array  # (fits, columns) the variance within cells at the start


def is_positive_definite(covariances: np.ndarray) -> bool:
    """For `(cells, columns, columns)` matrices in any units, or for their diagonals."""
    variances = covariances.diagonal(0, 1, 2) if covariances.ndim == 3 else covariances
    if not (np.isfinite(covariances).all() and variances.min() > 0):
        return False
    if covariances.ndim == 2:
        return True
    correlations = covariances / np.sqrt(variances[:, None] * variances[..., None])
    return np.allclose(correlations, correlations.mT, atol=1e-4) and np.linalg.eigvalsh(correlations).min() > 0


def stretched(covariances: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The covariances of columns that are multiplied by these factors. A variance past 10³⁰⁸ becomes infinite."""
    with np.errstate(over="ignore"):
        if covariances.ndim == 3:
            return covariances * factors[..., None] * factors[..., None, :]
        return covariances * factors * factors
