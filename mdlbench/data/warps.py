"""Learning the warps that make skewed columns more nearly Gaussian within cells."""

from collections.abc import Callable

import numpy as np

from mdlbench.data.data import Data
from mdlbench.families.base.warp import Warp

_FEWEST_VALUES = 12  # a column with fewer different values is never warped
_MOST_ROWS = 8192
# How far a warp's origin lies outside the column's short end, in units of its reach. Far away is nearly no warp.
_DISTANCES = 2.0 ** np.arange(-5, 3)
_SHORT_END = 0.005  # the quantiles between which a column's reach is measured
_LONG_END = 0.9
_LEAST_VARIANCE = 1e-3  # of a cell, as a share of the mean over the cells


def can_warp(numbers: np.ndarray) -> np.ndarray:
    """Which of the `(rows, columns)` numbers' columns have enough different values."""
    return 1 + (np.diff(np.sort(numbers, 0), axis=0) > 0).sum(0) >= _FEWEST_VALUES


def _candidates(values: np.ndarray, weights: np.ndarray) -> Warp:
    """Warps for both directions of skew, as `(candidates, 1)` arrays. A slope of 1 at the median keeps the units."""
    levels = [_SHORT_END, 1 - _SHORT_END, _LONG_END, 1 - _LONG_END, 0.5]
    quantiles = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    short_ends, long_ends, median = quantiles[:2], quantiles[2:4], quantiles[4]
    distances = np.outer(long_ends - short_ends, _DISTANCES)
    origins = (short_ends[:, None] - distances)[distances != 0]
    widths = np.abs(distances[distances != 0]) / 2
    return Warp(*np.array([origins, widths, np.hypot(widths, median - origins)])[..., None])


def _log_likelihoods(values: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """Of each of `(candidates, rows)` values under a Gaussian for each cell, up to a constant."""
    mass = responsibilities.sum(0)
    values = values - np.median(values, 1, keepdims=True)
    variances = np.maximum(values**2 @ responsibilities / mass - (values @ responsibilities / mass) ** 2, 0)
    floor = _LEAST_VARIANCE * (variances @ mass / mass.sum())[:, None]
    return -np.log(variances + floor) @ mass / 2


def _likeliest_warp(values: np.ndarray, responsibilities: np.ndarray) -> Warp | None:
    """None unless one gains ln(rows) nats, which is the price of its two parameters."""
    weights = responsibilities.sum(1)
    warps = _candidates(values, weights)
    warped = warps.forward(values)
    with np.errstate(all="ignore"):
        gains = _log_likelihoods(warped, responsibilities) + warps.log_slope(warped) @ weights
        gains -= _log_likelihoods(values[None], responsibilities)
    if len(gains) and gains.max() > np.log(max(weights.sum(), len(values))):
        return Warp(*np.array(warps[:3])[:, gains.argmax(), 0].tolist())
    return None


def learn_warps(data: Data, responsibilities_of: Callable[[np.ndarray], np.ndarray] | None = None) -> dict[int, Warp]:
    """Find each Gaussian column's likeliest warp, if it has one, column by column. `joint_warps.py` sees them together.

    The function gives the `(rows, cells)` responsibilities of `(rows, columns)` numbers. Without it there is one cell.
    """
    data = data.take(np.s_[:: data.rows // _MOST_ROWS + 1])
    (numbers,) = data.numbers
    weighted = data.row_weights[:, None] * (1 if responsibilities_of is None else responsibilities_of(numbers))
    warps = {}
    for place in np.flatnonzero(can_warp(numbers[:, : data.schema.continuous])).tolist():
        counts = ~np.isnan(numbers[:, place]) & weighted.any(1)
        responsibilities = weighted[counts][:, weighted[counts].any(0)]
        if warp := _likeliest_warp(numbers[counts, place].astype(float), responsibilities):
            warps[place] = warp
    return warps
