"""What every estimator here shares: reading a table, and answering from a fitted mixture."""

from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mdlbench.errors import InputError, RowError, check_choice, check_number
from mdlbench.estimators.checks import (
    check_memory,
    check_values,
    check_weights,
)
from mdlbench.estimators.encoding import GAUSSIANS, Layout, Units, choose_units
from mdlbench.estimators.mixture import Mixture
from mdlbench.families import Column, describe_columns
from mdlbench.shapes import check_rows


class Training(NamedTuple):
    """A checked table, without its rows of weight 0."""

    layout: Layout
    numbers: np.ndarray
    weights: np.ndarray
    kept: np.ndarray | slice  # where these rows are in the user's table
    units: Units
    unit: np.ndarray  # see `Settings.unit`
    missing: bool
    constant: np.ndarray  # which columns have one value


def _only_numbers(table: Any) -> bool:
    return not isinstance(table, pd.DataFrame) or all(map(pd.api.types.is_numeric_dtype, table.dtypes))


class MixtureEstimator(DensityMixin, BaseEstimator):
    family: Any
    covariance_type: str
    standardize: bool
    random_state: Any
    dtype: str
    _mixture: Mixture

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_mixture")

    def _table(self, X: Any, gaussian: bool, reset: bool) -> np.ndarray | pd.DataFrame:
        """An array if all columns are Gaussian numbers, which is the fast way; otherwise a data frame."""
        if gaussian and _only_numbers(X):
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        if not isinstance(X, pd.DataFrame):
            values = np.array(X, object) if isinstance(X, list) else X  # or NumPy turns numbers into text
            X = pd.DataFrame(check_array(values, dtype=None, ensure_all_finite=False)).infer_objects()
        if X.empty:
            raise InputError(f"The table is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _layout(self, table: np.ndarray | pd.DataFrame, covariance_type: str) -> Layout:
        if isinstance(table, pd.DataFrame):
            return Layout(describe_columns(table, self.family), covariance_type)
        names = getattr(self, "feature_names_in_", range(table.shape[-1]))
        return Layout(tuple(Column(name, "gaussian") for name in names), covariance_type)

    def _check_shared_settings(self, covariance_types: tuple[str, ...] = tuple(GAUSSIANS)) -> None:
        check_choice("covariance_type", self.covariance_type, covariance_types)
        check_choice("standardize", self.standardize, (True, False))
        check_choice("dtype", self.dtype, ("float64", "float32"))

    def _training(self, X: Any, sample_weight: Any, fewest_rows: int, cells: int, covariance_type: str) -> Training:
        """Check a table for a fit that holds this many `cells` in memory at once."""
        self.__dict__.pop("_mixture", None)  # a fit that fails leaves the estimator unfitted
        table = self._table(X, self.family == "gaussian", reset=True)
        weights = check_weights(sample_weight, len(table))
        kept: np.ndarray | slice = np.s_[:]
        if weights is not None and not weights.all():
            kept = np.flatnonzero(weights)
            table, weights = (
                table.iloc[kept] if isinstance(table, pd.DataFrame) else table[kept],
                weights[kept],
            )
        check_rows(len(table) if weights is None else max(len(table), weights.sum()), fewest_rows)
        layout = self._layout(table, covariance_type)
        check_memory(layout, len(table), cells, self.dtype)
        try:
            numbers = layout.encode(table)
        except RowError as error:  # count the rows of weight 0 too
            row, fault = error.args
            raise RowError(row if isinstance(kept, slice) else int(kept[row]), fault) from None
        units, unit = choose_units(layout, numbers, weights, self.standardize)
        lowest, highest = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        check_values(layout, lowest, highest, units.scale, self.dtype)
        weights = np.ones(len(table)) if weights is None else weights
        return Training(layout, numbers, weights, kept, units, unit, bool(np.isnan(numbers).any()), lowest == highest)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            check_number("random_state", self.random_state, 0, 2**63, Integral)
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _numbers(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        layout = self._mixture.layout
        return layout.encode(self._table(X, layout.gaussians == len(layout.columns), reset=False))

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log-density in the data's units, shape `(rows,)`. Missing values are marginalised."""
        numbers = self._numbers(X)
        return self._mixture.log_density(numbers)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """The mean log-density of the rows."""
        scores = self.score_samples(X)
        return float(np.average(scores, weights=check_weights(sample_weight, len(scores))))

    def fit_predict(self, X: Any, y: None = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def impute(self, X: Any) -> Any:
        """A copy of `X` with conditional means in place of missing numbers, and modes in place of categories."""
        numbers = self._numbers(X)
        filled = self._mixture.layout.decode(self._mixture.fill(numbers))
        if not isinstance(X, pd.DataFrame):
            return filled.to_numpy()
        result = X.copy()
        for position, column in enumerate(self._mixture.layout.columns):
            old, new = X.iloc[:, position], filled.iloc[:, position].to_numpy()
            if old.hasnans:
                keeps_type = column.levels and isinstance(old.dtype, pd.CategoricalDtype)
                result.isetitem(position, pd.Categorical(new, column.levels, old.cat.ordered) if keeps_type else new)
        return result

    def sample(self, n_samples: int = 1) -> tuple[Any, np.ndarray]:
        """New rows, and the layer 1 cell of each. The rows are a DataFrame if a column holds text."""
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, kind=Integral)
        numbers, cells = self._mixture.sample(n_samples, check_random_state(self.random_state))
        frame = self._mixture.layout.decode(numbers)
        return frame.to_numpy(float) if _only_numbers(frame) else frame, self._sampled_cells(numbers, cells)

    def _sampled_cells(self, numbers: np.ndarray, drawn_from: np.ndarray) -> np.ndarray:
        return drawn_from

    def save(self, path: str | Path) -> None:
        """Write the fitted model to one versioned file with no pickle inside. `mdlbench.load` reads it."""
        from mdlbench.estimators.saving import save  # which imports the subclasses

        check_is_fitted(self)
        save(self, path)
