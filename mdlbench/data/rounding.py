"""Dequantising: spreading repeated values over the interval that they stand for, so that no cell collapses on them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlbench.data.data import Data

# A spike is a value with so many rows, and with so many times the rows of either neighbour.
_SPIKE_ROWS = 5
_SPIKE_RATIO = 4
_DOMINANT_SHARE = 0.2  # a dominant value has more than this share of the rows


class Spread(NamedTuple):
    """How wide to spread values. Widths are shares of the median distance from the commonest value to the others."""

    step_quantile: float  # of the distances between neighbouring values, which is taken as the rounding step
    fewest_repeats: float = 0.0  # a column with a smaller share of repeats, and no spike, is taken as exact
    spike_width: float = 0.0
    dominant_width: float = 0.0


def dequantize_column(values: np.ndarray, spread: Spread, random: np.random.Generator) -> np.ndarray:
    """Add uniform noise that is at least as wide as the rounding step. Exact values come back as the same array."""
    observed = values[~np.isnan(values)]
    distinct, counts = np.unique(observed, return_counts=True)
    if not 1 < len(distinct) < len(observed):
        return values
    padded = np.pad(counts, 1)
    is_spike = (counts >= _SPIKE_ROWS) & (counts > _SPIKE_RATIO * np.maximum(padded[:-2], padded[2:]))
    if len(distinct) > (1 - spread.fewest_repeats) * len(observed) and not is_spike.any():
        return values

    commonest = counts.argmax()
    unit = np.median(np.abs(observed[observed != distinct[commonest]] - distinct[commonest]))
    step = np.quantile(np.diff(distinct), spread.step_quantile, method="lower")
    widths = np.where(is_spike, max(step, spread.spike_width * unit), step)
    if counts[commonest] > _DOMINANT_SHARE * len(observed):
        widths[commonest] = max(widths[commonest], spread.dominant_width * unit)
    return values + widths.take(np.searchsorted(distinct, values), mode="clip") * (random.random(len(values)) - 0.5)


def dequantize(data: Data, spread: Spread, random: np.random.Generator) -> Data:
    """Dequantise each Gaussian column of one table, within its bounds. The scaling stays as it is."""
    (numbers,) = data.numbers
    for place, column_random in enumerate(random.spawn(data.schema.continuous)):
        column = data.schema.by_place[place]
        values = column.back(numbers[:, place])
        noisy = dequantize_column(values, spread, column_random)
        if noisy is not values:
            numbers = numbers.astype(float, copy=np.shares_memory(numbers, data.numbers))
            numbers[:, place] = column.forward(column.bounds.reflected(noisy) if column.bounds else noisy)
    return replace(data, numbers=numbers[None])
