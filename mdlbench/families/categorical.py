"""Independent columns of categories. A cell holds all columns' probabilities, end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mdlbench.arrays import Array, kernels, namespace
from mdlbench.families.base.column import Column
from mdlbench.families.base.family import NumPyroForm
from mdlbench.families.base.independent import interior
from mdlbench.families.base.levels import WithLevels


def _numpyro_categorical(probabilities: Any) -> Any:
    import numpyro.distributions as dist

    return dist.Categorical(probabilities).to_event(1)


@dataclass(frozen=True, kw_only=True)
class Categorical(WithLevels):
    """Column i has the codes `0 … levels[i] − 1`. θ is the log-probability, up to a constant for each column."""

    name = "categorical"

    levels: tuple[int, ...]

    @classmethod
    def for_columns(cls, columns: Sequence[Column], covariance_type: str, factors: int) -> Self:
        return cls(width=len(columns), levels=tuple(len(column.levels) for column in columns))

    @classmethod
    def entries(cls, column: Column) -> tuple:
        return column.levels

    @classmethod
    def probabilities(cls, means: np.ndarray) -> np.ndarray:
        return means

    @classmethod
    def column_mean(cls, column: Column, means: np.ndarray) -> np.ndarray | float:
        return np.nan

    @property
    def dimension(self) -> int:
        return self.entry_count - self.width

    @property
    def entry_count(self) -> int:
        return sum(self.levels)

    @property
    def _codes(self) -> np.ndarray:
        """The code that each entry indicates."""
        return np.concatenate([np.arange(count, dtype=np.int32) for count in self.levels])

    @cached_property
    def _has_level(self) -> np.ndarray:
        """`(columns, most levels)`: which levels each column has."""
        return np.arange(max(self.levels)) < np.array(self.levels)[:, None]

    def _padded(self, entries: Array) -> Array:
        """Turn `(..., entries)` into `(..., columns, most levels)`, with zeros for the levels that a column lacks."""
        places = self._has_level.cumsum().reshape(self.width, -1) - 1
        return entries[..., places] * self._has_level

    def _column_maxima(self, entries: Array) -> Array:
        return kernels(entries).segments(entries, self.levels, largest=True)

    def by_entry(self, columns: Array) -> Array:
        return columns[..., np.arange(self.width).repeat(self.levels)]

    def by_column(self, entries: Array) -> Array:
        return kernels(entries).segments(entries, self.levels)

    def statistic(self, values: Array) -> Array:
        return (self.by_entry(values) == self._codes).astype(values.dtype)

    def natural_from_means(self, means: Array) -> Array:
        return namespace(means).log(interior(means))

    def means_from_natural(self, natural: Array) -> Array:
        return namespace(natural).exp(natural - self.by_entry(self.column_partitions(natural)))

    def inside(self, means: Array) -> Array:
        positive = interior(means)
        return positive / self.by_entry(self.by_column(positive))

    def column_partitions(self, natural: Array) -> Array:
        xp = namespace(natural)
        maxima = self._column_maxima(natural)
        return maxima + xp.log(self.by_column(xp.exp(natural - self.by_entry(maxima))))

    def metric_product(self, cells: Array, vector: Array) -> Array:
        return cells * (vector - self.by_entry(self.by_column(cells * vector)))

    def log_metric_determinant(self, cells: Array) -> Array:
        return self.natural(cells).sum(-1)

    def blurring(self, blur: Array) -> tuple[Array, Array]:
        return 1 - blur, blur / np.repeat(self.levels, self.levels).astype(blur.dtype)

    def log_normaliser(self, count: Array, total: Array) -> Array:
        gammaln = kernels(total).gammaln
        return self.by_column(gammaln(total)) - gammaln(count)

    def usual_strength(self, means: Array) -> Array:
        return self.by_column(namespace(means).ones_like(means))  # a row for each level

    def best_guess(self, means: Array) -> Array:
        is_mode = means >= (1 - 1e-12) * self.by_entry(self._column_maxima(means))
        return self._column_maxima(is_mode * self._codes).astype(means.dtype)

    def sample(self, random: np.random.Generator, cell: Array, count: int) -> np.ndarray:
        columns = np.split(self.inside(cell), np.cumsum(self.levels[:-1], dtype=int))
        return np.column_stack([random.choice(len(column), count, p=column) for column in columns])

    def numpyro_form(self, cells: Array, centre: np.ndarray, scale: np.ndarray) -> NumPyroForm:
        return NumPyroForm(_numpyro_categorical, (self._padded(cells),))
