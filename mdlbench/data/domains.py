"""What each column can hold, as far as the training rows show: its type, its sign, its rounding step and its spikes.

A density on the reals knows none of this. So its draws and its means are brought into each column's *domain*.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.data.columns import as_frame, plain_table
from mdlbench.data.data import Data
from mdlbench.families import FAMILIES
from mdlbench.families.base.column import Column

_MOST_DECIMALS = 6
_SPIKE_ROWS = 5  # a value is a spike if so many rows have it,
_SPIKE_SHARE = 1e-3  # and this share of the weight
_LARGE_SPIKE = 0.1  # a share of the weight
_ROWS_A_QUANTILE = 20
_MOST_QUANTILES = 200
_MOST_ROWS = 2**16


@dataclass(frozen=True)
class Domain:
    """Only the type is for every column. The rest is for Gaussian ones."""

    dtype: str
    low: float | None = None
    high: float | None = None
    step: float | None = None  # every value is a multiple of it
    # If there are spikes: points of the column's quantile function, which is flat across each spike.
    levels: tuple[float, ...] = ()
    quantiles: tuple[float, ...] = ()

    def clipped(self, values: np.ndarray) -> np.ndarray:
        return values if self.low is None and self.high is None else np.clip(values, self.low, self.high)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        """The nearest values that the column can hold."""
        if self.step is not None:
            values = np.round(np.round(values / self.step) * self.step, _MOST_DECIMALS) + 0.0  # so that -0 is 0
        return self.clipped(values)

    def for_imputing(self) -> "Domain":
        """Without the quantiles, unless a spike is large. Their noise would move a value that its row all but fixes."""
        spans = pd.Series(self.levels, self.quantiles, float).groupby(level=0).agg(np.ptp)
        return self if (spans >= _LARGE_SPIKE).any() else replace(self, levels=(), quantiles=())

    def with_spikes(self, values: np.ndarray, many_draws: np.ndarray) -> np.ndarray:
        """Map values from the quantiles of a density, which made the `many_draws`, to those of the column."""
        if not self.levels:
            return values
        knots = np.quantile(many_draws, self.levels)
        below = np.minimum(values - knots[0], 0) * (self.levels[0] > 0)
        above = np.maximum(values - knots[-1], 0) * (self.levels[-1] < 1)
        return np.interp(values, knots, self.quantiles) + below + above

    def drawn(self, values: np.ndarray, many_draws: np.ndarray) -> np.ndarray:
        """Map a density's draws into the column, in their order. `many_draws` holds many more of that density."""
        values = self.with_spikes(values, many_draws)
        # Clipping would make a spike on the limit.
        if self.low is not None:
            values = np.where(values < self.low, 2 * self.low - values, values)
        if self.high is not None:
            values = np.where(values > self.high, 2 * self.high - values, values)
        return self.nearest(values)


def _step(values: np.ndarray, precision: float) -> float | None:
    """The largest number of few decimals that divides all the values."""
    for decimals in range(_MOST_DECIMALS + 1):
        shifted = values * 10**decimals
        if np.abs(shifted).max() * precision > 0.01:  # such large numbers would be whole by chance
            return None
        if np.allclose(shifted, shifted.round(), rtol=precision, atol=0):
            return float(np.gcd.reduce(shifted.round().astype(np.int64)) or 1) / 10**decimals
    return None


def _quantile_function(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levels and their quantiles: both ends of each spike, and an even grid. Both are empty if there is no spike."""
    distinct, positions, rows = np.unique(values, return_inverse=True, return_counts=True)
    totals = np.append(0, np.bincount(positions, weights).cumsum())
    edges = totals / totals[-1]
    (spikes,) = np.nonzero((rows >= _SPIKE_ROWS) & (np.diff(edges) >= _SPIKE_SHARE))
    if not len(spikes):
        return np.empty(0), np.empty(0)
    grid = np.linspace(0, 1, min(len(values) // _ROWS_A_QUANTILE, _MOST_QUANTILES) + 1)[1:-1]
    levels = np.concatenate([edges[spikes], edges[spikes + 1], grid])
    quantiles = distinct[np.concatenate([spikes, spikes, np.searchsorted(edges, grid) - 1])]
    order = np.lexsort((quantiles, levels))
    return levels[order], quantiles[order]


def _gaussian_domain(column: Column, dtype: Any, values: np.ndarray, weights: np.ndarray) -> Domain:
    is_whole = pd.api.types.is_integer_dtype(dtype)
    step = _step(values, 4 * float(np.finfo(np.float32 if dtype == np.float32 else float).eps))
    step = step or (1.0 if is_whole else None)
    # A column that is never 0 stays a step away from it.
    lows = [min(values.min(), step or 0.0)] if values.min() >= 0 else []
    highs = [max(values.max(), -(step or 0.0))] if values.max() <= 0 else []
    if is_whole:
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        lows, highs = [*lows, max(limits.min, -(2**62))], [*highs, min(limits.max, 2**62)]
    if column.bounds:
        lows += [] if column.bounds.low is None else [column.bounds.low]
        highs += [] if column.bounds.high is None else [column.bounds.high]
    low, high = (
        None if limit is None else float(limit) for limit in (max(lows, default=None), min(highs, default=None))
    )
    levels, quantiles = _quantile_function(values, weights)
    return Domain(str(dtype), low, high, step, tuple(levels.tolist()), tuple(quantiles.tolist()))


@dataclass(frozen=True)
class Domains:
    """One for each of the table's own columns, by position."""

    columns: tuple[Domain, ...]

    @classmethod
    def of(cls, table: Any, data: Data) -> "Domains":
        """From a user's table, and the `Data` of those of its rows that a search counts."""
        frame, schema = as_frame(plain_table(table)), data.schema
        data = data.take(np.s_[:: data.rows // _MOST_ROWS + 1])
        dtypes = list(frame.dtypes)
        domains = []
        for position, column in enumerate(schema.shown):
            dtype, place = dtypes[position], schema.places[position]
            numbers = data.numbers[0, :, place].astype(float)
            is_observed = ~np.isnan(numbers)
            if place >= schema.continuous or not is_observed.any():
                domains.append(Domain("ordered" if getattr(dtype, "ordered", False) else str(dtype)))
                continue
            values = numbers[is_observed]
            if column.bounds:  # whose map cannot be undone exactly
                given = np.unique(FAMILIES[column.kind].encode(column, frame.iloc[:, position].dropna()))
                mapped = column.forward(given)
                values = given[np.searchsorted((mapped[:-1] + mapped[1:]) / 2, values)]
            domains.append(_gaussian_domain(column, dtype, values, data.row_weights[is_observed]))
        return cls(tuple(domains))

    def typed(self, frame: pd.DataFrame, columns: tuple[Column, ...]) -> pd.DataFrame:
        """Give complete rows the types of the training table. A fraction that the user gave stays one."""

        def dtype_of(domain: Domain, column: Column, values: pd.Series) -> Any:
            present = values.dtype
            if present.kind == "f" and pd.api.types.is_integer_dtype(domain.dtype) and (values % 1).any():
                return present
            if domain.dtype in ("category", "ordered"):
                return pd.CategoricalDtype(column.levels, domain.dtype == "ordered") if column.levels else present
            return domain.dtype if column.levels or pd.api.types.is_numeric_dtype(domain.dtype) else present

        dtypes = map(dtype_of, self.columns, columns, (values for _, values in frame.items()))
        return frame.astype(dict(zip(frame, dtypes, strict=True)))
