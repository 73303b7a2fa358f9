"""Checks of the rows and the settings that a baseline is given."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from mdlbench.errors import InputError


def as_rows(X: ArrayLike, n_columns: int | None = None, min_rows: int = 1, gaps: bool = False) -> np.ndarray:
    """`X` as a float64 table that is finite, but for any `gaps`. It may share memory with `X`, so never write to it."""
    rows = np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else np.asarray(X, np.float64)
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise InputError(f"Expected a table of rows and columns, got an array of shape {rows.shape}.")
    if len(rows) < min_rows:
        raise InputError(f"This model needs at least {min_rows} rows, got {len(rows)}.")
    if n_columns is not None and rows.shape[1] != n_columns:
        raise InputError(f"The model was fitted to {n_columns} columns, got {rows.shape[1]}.")
    if (wrong := np.isinf(rows) if gaps else ~np.isfinite(rows)).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(f"Row {row}, column {column} is {rows[row, column]}; baselines need finite values.")
    return rows


def check_names(model: BaseEstimator, X: ArrayLike, reset: bool = False) -> None:
    """Note a frame's column names in a fit, and later refuse any others, as scikit-learn's own models do."""
    try:
        validate_data(model, X, reset=reset, skip_check_array=True, ensure_2d=False)
    except ValueError as error:
        raise InputError(str(error)) from error


def check_counts(minimum: int = 1, **counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < minimum:
            raise InputError(f"{name} must be a whole number of at least {minimum}; got {count!r}.")


def check_grids(**grids: Sequence[float]) -> None:
    for name, grid in grids.items():
        if np.ndim(grid) != 1 or len(grid) == 0 or min(grid) < 0:
            raise InputError(f"{name} must be a list of one or more non-negative numbers; got {grid!r}.")
