"""A robust centre and scale for each column, so that no fit depends on units or on one wild row."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array
from mdlbench.data.schema import Schema
from mdlbench.families.base.rows import FARTHEST

_NUMBERS_AT_A_TIME = 2**22
_QUICK_TO_SORT = 2**12  # values


class Scaling(NamedTuple):
    """Cells are fitted in scaled units, `(number − centre) / scale`. Both arrays are `(fits or 1, columns)`."""

    centre: np.ndarray
    scale: np.ndarray

    def apply(self, numbers: Array) -> Array:
        """Bring `(fits, columns, rows)` numbers into scaled units."""
        return ((numbers - self.centre[..., None]) / self.scale[..., None]).clip(-FARTHEST, FARTHEST)


def _median(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Along the last axis, ignoring NaN. Integer weights give the median of the repeated values."""
    if weights is None:
        count = np.count_nonzero(~np.isnan(values), -1, keepdims=True)
        if (count == values.shape[-1]).all() and values.shape[-1] > _QUICK_TO_SORT:
            half = values.shape[-1] // 2
            parted = np.partition(values, half)  # np.median is slower
            return (parted[..., half] + parted[..., : values.shape[-1] - half].max(-1)) / 2
        return np.take_along_axis(np.sort(values), (count - [1, 0]) // 2, -1).mean(-1)
    order = np.argsort(values, -1)
    ordered = np.take_along_axis(values, order, -1)
    cumulative = np.cumsum(np.where(np.isnan(ordered), 0, weights[order]), -1)
    half = cumulative[..., -1:] / 2
    middle = np.stack([np.argmax(cumulative >= half, -1), np.argmax(cumulative > half, -1)], -1)
    return np.take_along_axis(ordered, middle, -1).mean(-1)


def _scale(deviations: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    scale = _median(np.abs(deviations), weights)
    if (tied := scale == 0).any():
        values = np.ma.masked_invalid(deviations[tied])
        unit = 2.0 ** np.frexp(np.abs(values).max(-1).filled(1))[1]  # so that no square overflows, and no digit changes
        values = values / unit[:, None]
        weights = np.ones(values.shape[-1]) if weights is None else weights  # or NumPy 2.2 warns
        mean = np.ma.average(values, -1, weights, keepdims=True)
        scale[tied] = unit * np.sqrt(np.ma.average((values - mean) ** 2, -1, weights))
    return np.where(scale > 0, scale, 1)


def centre_and_scale(table: np.ndarray, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The median and median absolute deviation (the s.d. where that is 0, then 1) of `(..., rows, columns)`."""
    centre, scale = np.empty((2, *table.shape[:-2], table.shape[-1]))
    step = max(_NUMBERS_AT_A_TIME * table.shape[-1] // max(table.size, 1), 1)
    for first in range(0, table.shape[-1], step):
        some = np.s_[..., first : first + step]
        values = np.empty(table[some].mT.shape)
        for row in range(0, table.shape[-2], _QUICK_TO_SORT):  # all at once would miss the cache
            values[..., row : row + _QUICK_TO_SORT] = table[some][..., row : row + _QUICK_TO_SORT, :].mT
        centre[some] = _median(values, weights)
        values -= centre[some][..., None]
        scale[some] = _scale(values, weights)
    return centre, scale


def choose_scaling(
    schema: Schema, numbers: np.ndarray, weights: np.ndarray | None, standardize: bool
) -> tuple[Scaling, np.ndarray]:
    """For `(tables, rows, columns)` numbers: their scaling, and a standardised column's variance under it.

    Columns are centred even when they are not standardised: it changes no result, and keeps digits.
    """
    shape = numbers.shape[::2]
    gaussian = np.s_[..., : schema.continuous]
    centre, spread = np.zeros(shape), np.ones(shape)
    centre[gaussian], spread[gaussian] = centre_and_scale(numbers[gaussian], weights)
    if schema.covariance_type == "spherical" and schema.continuous:  # one scale keeps a sphere a sphere
        spread[gaussian] = np.median(spread[gaussian], -1, keepdims=True)
    scale = spread if standardize else np.ones(shape)
    return Scaling(centre, scale), (spread / scale) ** 2
