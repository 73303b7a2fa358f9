"""Row weights, which say how many times each row counts."""

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.data.columns import plain_table
from mdlbench.errors import InputError


def check_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.asarray(plain_table(sample_weight), float)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but there are {rows} rows: give one for each.")
    if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
        row = int(np.argmax(wrong))
        raise InputError(f"sample_weight must be finite and not negative; row {row} has {weights[row]}.")
    if not weights.any():
        raise InputError("Every sample_weight is zero: at least one row must count.")
    return weights


def count_scale(rows: float | np.integer, total: float) -> float:
    """What makes counts of the weights of so many rows. If they sum to less, they are shares, and get a mean of 1."""
    return max(float(rows / total), 1.0)


def scaled_to_counts(weights: np.ndarray) -> np.ndarray:
    return weights * count_scale(np.count_nonzero(weights), weights.sum())


def as_counts(sample_weight: ArrayLike | None, rows: int) -> np.ndarray | None:
    """A caller's weights, checked and scaled."""
    weights = check_weights(sample_weight, rows)
    return None if weights is None else scaled_to_counts(weights)
