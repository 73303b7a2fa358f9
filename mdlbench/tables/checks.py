"""Refusing settings, weights and sizes that cannot be fitted, each with its cause and its mend."""

import numpy as np
import psutil
from numpy.typing import ArrayLike

from mdlbench.errors import InputError
from mdlbench.geometry.observer import FARTHEST
from mdlbench.tables.schema import Schema

# A cell's parameters exist this many times during an iteration: old, new, factored, inverted, summed.
_COPIES_OF_A_CELL = 16
_START_ROWS = 8192


def check_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {rows} rows: give one for each.")
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(np.argmax(wrong))
        raise InputError(f"sample_weight must be finite and not negative; row {row} has {weights[row]}.")
    if not weights.any():
        raise InputError("Every sample_weight is zero: at least one row must count.")
    return weights


def check_values(schema: Schema, lowest: np.ndarray, highest: np.ndarray, scale: np.ndarray, dtype: str) -> None:
    """Each column, given by its extremes, needs an observed value and squares that stay finite."""
    farthest = FARTHEST if dtype == "float64" else 1e15
    for place in map(tuple, np.argwhere(~((highest - lowest) / scale < farthest))):
        name = schema.name_at(place[-1])
        if np.isnan(lowest[place]):
            raise InputError(f"Column {name!r} has no observed value. Leave it out.")
        raise InputError(
            f"Column {name!r} runs from {lowest[place]:g} to {highest[place]:g}, too far for {dtype} to "
            "square. Remove the extreme rows, or take logarithms."
        )


def check_memory(schema: Schema, rows: int, cells: int, dtype: str = "float64") -> None:
    """Refuse a fit whose estimated memory is more than the machine has."""
    family, levels = schema.observer.family, sum(len(column.levels) for column in schema.columns)
    numbers = {
        'use covariance_type="diag", or fewer columns or cells': _COPIES_OF_A_CELL * cells * family.dimension,
        "leave out the columns with most categories": 4 * min(rows, _START_ROWS) * levels,
        'fit a sample of the rows, or use dtype="float32"': 2 * rows * family.width,
    }
    needed, limit = sum(numbers.values()) * np.dtype(dtype).itemsize, psutil.virtual_memory().total
    if needed > limit:
        raise InputError(
            f"Fitting {cells} cells ({schema.covariance_type} covariances) to {rows:,} rows of {family.width:,} "
            f"columns needs about {needed / 1e9:,.0f} GB of memory, and the limit is this machine's "
            f"{limit / 1e9:,.0f} GB: {max(numbers, key=numbers.__getitem__)}."
        )
