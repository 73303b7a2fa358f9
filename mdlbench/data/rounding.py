"""Dequantising: spreading repeated values over the interval that they stand for, so that no cell collapses on them."""

from dataclasses import replace

import numpy as np

from mdlbench.data.data import Data

_FEW_REPEATS = 0.1  # a column in which less than this share of the values are repeats is taken as exact
_STEP_QUANTILE = 0.1  # of the distances between neighbouring values, which is taken as the rounding step

# A spike is a value with so many rows, and with so many times the rows of either neighbour.
_SPIKE_ROWS = 5
_SPIKE_RATIO = 4
_SPIKE_WIDTH = 0.1  # times the median distance from the commonest value to the others
_DOMINANT_SHARE = 0.2  # of the rows


def dequantize_column(values: np.ndarray, random: np.random.Generator, dominant_width: float = 0.0) -> np.ndarray:
    """Add uniform noise as wide as the rounding step, and wider at a spike. Exact values come back as the same array.

    A value that a fifth of the rows share gets at least `dominant_width`, in the unit of `_SPIKE_WIDTH`.
    """
    observed = values[~np.isnan(values)]
    distinct, counts = np.unique(observed, return_counts=True)
    if not 1 < len(distinct) < len(observed):
        return values
    padded = np.pad(counts, 1)
    is_spike = (counts >= _SPIKE_ROWS) & (counts > _SPIKE_RATIO * np.maximum(padded[:-2], padded[2:]))
    if len(distinct) > (1 - _FEW_REPEATS) * len(observed) and not is_spike.any():
        return values

    commonest = counts.argmax()
    unit = np.median(np.abs(observed[observed != distinct[commonest]] - distinct[commonest]))
    step = np.quantile(np.diff(distinct), _STEP_QUANTILE, method="lower")
    widths = np.where(is_spike, max(step, _SPIKE_WIDTH * unit), step)
    if counts[commonest] > _DOMINANT_SHARE * len(observed):
        widths[commonest] = max(widths[commonest], dominant_width * unit)
    return values + widths.take(np.searchsorted(distinct, values), mode="clip") * (random.random(len(values)) - 0.5)


def dequantize(data: Data, random: np.random.Generator, dominant_width: float = 0.0) -> Data:
    """Dequantise each Gaussian column of one table, within its bounds. The scaling stays as it is."""
    (numbers,) = data.numbers
    for place, column in enumerate(data.schema.by_place[: data.schema.continuous]):
        values = column.back(numbers[:, place])
        spread = dequantize_column(values, random, dominant_width)
        if spread is not values:
            numbers = numbers.astype(float, copy=np.shares_memory(numbers, data.numbers))
            numbers[:, place] = column.forward(column.bounds.reflected(spread) if column.bounds else spread)
    return replace(data, numbers=numbers[None])
