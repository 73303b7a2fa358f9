"""A Gaussian mixture with fixed parameters."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from mdlbench.adapters.standardized import Units


class Mixture:
    """Weights (k,), means (k, d), and covariances that are full (k, d, d) or diagonal (k, d)."""

    def __init__(self, weights: np.ndarray, means: np.ndarray, covariances: np.ndarray) -> None:
        self.weights, self.means, self.covariances = weights, means, covariances
        self.is_diagonal = covariances.ndim == 2

    @classmethod
    def from_sklearn(cls, gmm: GaussianMixture) -> Self:
        """Tied covariances become full ones, and spherical covariances diagonal ones."""
        k, d = gmm.means_.shape
        if gmm.covariance_type in ("full", "tied"):
            return cls(gmm.weights_, gmm.means_, np.broadcast_to(gmm.covariances_, (k, d, d)))
        return cls(gmm.weights_, gmm.means_, np.broadcast_to(gmm.covariances_.reshape(k, -1), (k, d)))

    @classmethod
    def blend(cls, mixtures: Sequence["Mixture"], shares: Sequence[float]) -> Self:
        """One mixture of all the components of mixtures with the same kind of covariance."""
        return cls(
            np.concatenate([share * part.weights for part, share in zip(mixtures, shares, strict=True)]),
            np.concatenate([part.means for part in mixtures]),
            np.concatenate([part.covariances for part in mixtures]),
        )

    @cached_property
    def _whiteners(self) -> np.ndarray:
        if self.is_diagonal:
            return self.covariances**-0.5
        return np.linalg.inv(np.linalg.cholesky(self.covariances)).mT

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """The squared Mahalanobis distance of each row from each component, shape (n, k)."""
        whiten = np.multiply if self.is_diagonal else np.matmul
        whitened = (whiten(rows - mean, factor) for mean, factor in zip(self.means, self._whiteners, strict=True))
        return np.column_stack([np.einsum("nd,nd->n", offsets, offsets) for offsets in whitened])

    def log_peaks(self) -> np.ndarray:
        """ln(weight × density) of each component at its own mean."""
        diagonals = self._whiteners if self.is_diagonal else np.diagonal(self._whiteners, axis1=1, axis2=2)
        return np.log(self.weights) + np.log(diagonals / np.sqrt(2 * np.pi)).sum(axis=1)

    def log_joint(self, rows: np.ndarray) -> np.ndarray:
        """ln(weight × density) of each row under each component, shape (n, k)."""
        return self.log_peaks() - self.distances(rows) / 2

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        return logsumexp(self.log_joint(rows), axis=1)

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return self.log_joint(rows).argmax(axis=1)

    def widened(self, variances: np.ndarray) -> Self:
        """With a variance per column added to every component."""
        added = variances if self.is_diagonal else np.diag(variances)
        return type(self)(self.weights, self.means, self.covariances + added)

    def in_data_units(self, units: Units) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights, means and covariances of a mixture that was fitted in standardised units."""
        stretch = units.scale**2 if self.is_diagonal else np.outer(units.scale, units.scale)
        return self.weights, self.means * units.scale + units.centre, self.covariances * stretch
