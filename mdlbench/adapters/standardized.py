"""Standardised units, and the base of the models that fit in them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from mdlbench.adapters.inputs import as_rows, check_names
from mdlbench.data.columns import describe_columns, plain_table
from mdlbench.errors import InputError
from mdlbench.families import FAMILIES, GAUSSIAN
from mdlbench.families.base.column import Column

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
    def of(cls, rows: np.ndarray, continuous: np.ndarray, standardize: bool) -> Self:
        """Columns that are not `continuous` stay as they are."""
        mean, variance = np.nanmean(rows, axis=0), np.nanvar(rows, axis=0)
        seen = np.count_nonzero(~np.isnan(rows), axis=0)
        n_distinct = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0) > 0, axis=0)
        one_value = 2 * np.sum(rows == np.nanquantile(rows, 0.5, axis=0, method="lower"), axis=0) >= seen
        blur = TIED_COLUMN_BLUR * np.select([one_value, 2 * n_distinct <= seen], [1, variance])
        variance = variance + blur
        moved, unit = continuous & standardize, np.where(continuous & standardize, variance, 1)
        return cls(mean * moved, np.sqrt(unit), np.maximum(blur, SMALLEST_BLUR * variance) / unit)

    def standardize(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) / self.scale

    def log_jacobian(self, rows: np.ndarray) -> np.ndarray:
        """What each row's log-density gains on its way back to the data's units."""
        return -(~np.isnan(rows) @ np.log(self.scale))


class StandardizedDensity(DensityMixin, BaseEstimator, ABC):
    """Subclasses see standardised rows only; callers see the data's units only.

    One that takes a `family` also gets discrete columns: counts as they are, and categories as codes from 0.
    """

    family: str | Mapping = GAUSSIAN
    standardize = True
    _takes_gaps = False
    _names: tuple = ()  # of the columns, for where they are not text, which scikit-learn does not check
    columns_: tuple[Column, ...] = ()  # empty if all were taken as Gaussian

    @abstractmethod
    def _fit(self, rows: np.ndarray) -> None: ...

    @abstractmethod
    def _log_density(self, rows: np.ndarray) -> np.ndarray: ...

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        check_names(self, X, reset=True)
        self.columns_ = () if self.family == GAUSSIAN else describe_columns(_as_frame(X), self.family)
        rows = as_rows(self._encoded(X), min_rows=2, gaps=self._takes_gaps)
        self.n_features_in_, self._names = rows.shape[1], tuple(getattr(X, "columns", ()))
        self.units_ = Units.of(rows, self._families == GAUSSIAN, self.standardize)
        self._fit(self.units_.standardize(rows))
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The normalised log-density of each row, in the data's units."""
        rows = self._standardize(X)
        blocks = [self._log_density(rows[block]) for block in gen_batches(len(rows), BLOCK_ROWS)]
        return np.concatenate(blocks) + self.units_.log_jacobian(rows)

    def score(self, X: ArrayLike, y: None = None) -> float:
        return float(self.score_samples(X).mean())

    @property
    def families_(self) -> dict[int, str]:
        """Each column's family, by its position."""
        check_is_fitted(self)
        return dict(enumerate(self._families.tolist()))

    @property
    def _families(self) -> np.ndarray:
        return np.array([column.kind for column in self.columns_] or [GAUSSIAN] * self.n_features_in_)

    @property
    def _levels(self) -> np.ndarray:
        """How many values each column has, or 0 for one of numbers."""
        return np.array([len(column.levels) for column in self.columns_] or [0] * self.n_features_in_)

    def _encoded(self, X: ArrayLike) -> ArrayLike:
        if not self.columns_:
            return X
        if (frame := _as_frame(X)).shape[1] != len(self.columns_):
            raise InputError(f"The model was fitted to {len(self.columns_)} columns, got {frame.shape[1]}.")
        return np.column_stack(
            [FAMILIES[own.kind].encode(own, frame.iloc[:, i]) for i, own in enumerate(self.columns_)]
        )

    def _standardize(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_") or not self._names:
            check_names(self, X)
        elif (names := tuple(getattr(X, "columns", ()))) != self._names and set(names) == set(self._names):
            raise InputError(f"The columns must be in the order of the fit, {list(self._names)}; got {list(names)}.")
        return self.units_.standardize(as_rows(self._encoded(X), self.n_features_in_, gaps=self._takes_gaps))


def in_equal_blocks(function: Callable[[np.ndarray], ArrayLike], rows: np.ndarray) -> np.ndarray:
    """Its answers, which have the rows on their last axis. Every block has one length, so that it is compiled once."""
    padded = np.pad(rows, ((0, -len(rows) % BLOCK_ROWS), (0, 0)), mode="edge")
    return np.hstack([function(padded[block]) for block in gen_batches(len(padded), BLOCK_ROWS)])[..., : len(rows)]


def _as_frame(X: ArrayLike) -> pd.DataFrame:
    return pd.DataFrame(plain_table(X)).infer_objects()
