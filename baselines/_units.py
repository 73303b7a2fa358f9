"""Standardised units, and the base of the baselines that fit in them."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from mdlbench.baselines._inputs import as_rows

# A component can collapse onto a value that many rows share, and the likelihood then has no bound.
# Such a column gets this share of its variance. One that is mostly a single value, like a pixel at an
# image's edge, has no scale of its own, and gets this much in the data's units, as in the paper.
TIED_COLUMN_BLUR = 1e-3
# In standardised units: keeps covariances invertible when columns depend on each other.
SMALLEST_BLUR = 1e-6
# Rows are scored in blocks, since some models hold thousands of components.
BLOCK_ROWS = 256


class Units(NamedTuple):
    """Per column: the map to standardised units, and the variance added to every component there."""

    centre: np.ndarray
    scale: np.ndarray
    blur: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Self:
        n_distinct = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
        one_value = np.mean(rows == np.quantile(rows, 0.5, axis=0, method="lower"), axis=0) >= 0.5
        tied = 2 * n_distinct <= len(rows)
        blur = TIED_COLUMN_BLUR * np.select([one_value, tied], [1, rows.var(axis=0)])
        variance = rows.var(axis=0) + blur
        return cls(rows.mean(axis=0), np.sqrt(variance), np.maximum(blur / variance, SMALLEST_BLUR))

    def standardize(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) / self.scale


class StandardizedDensity(DensityMixin, BaseEstimator, ABC):
    """Subclasses see standardised rows only; callers see the data's units only."""

    @abstractmethod
    def _fit(self, rows: np.ndarray) -> None: ...

    @abstractmethod
    def _log_density(self, rows: np.ndarray) -> np.ndarray: ...

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        rows = as_rows(X, min_rows=2)
        self.n_features_in_ = rows.shape[1]
        self.units_ = Units.of(rows)
        self._fit(self.units_.standardize(rows))
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The normalised log-density of each row, in the data's units."""
        rows = self._standardize(X)
        blocks = [self._log_density(rows[block]) for block in gen_batches(len(rows), BLOCK_ROWS)]
        return np.concatenate(blocks) - np.log(self.units_.scale).sum()

    def score(self, X: ArrayLike, y: None = None) -> float:
        return float(self.score_samples(X).mean())

    def _standardize(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.units_.standardize(as_rows(X, self.n_features_in_))
