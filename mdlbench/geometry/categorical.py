"""Independent columns of category codes. A cell holds all columns' probabilities, end to end."""

from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import Array, kernels, namespace
from mdlbench.geometry.discrete import Discrete, interior


@dataclass(frozen=True, kw_only=True)
class Categorical(Discrete):
    """Column i takes the codes `0 .. levels[i] − 1`. θ is the log-probability, up to a constant a column."""

    levels: tuple[int, ...]

    @property
    def dimension(self) -> int:
        return sum(self.levels) - self.width

    @property
    def _codes(self) -> np.ndarray:
        return np.concatenate([np.arange(count, dtype=np.int32) for count in self.levels])

    def _peaks(self, entries: Array) -> Array:
        return kernels(entries).segments(entries, self.levels, largest=True)

    def by_entry(self, columns: Array) -> Array:
        return columns[..., np.arange(self.width).repeat(self.levels)]

    def by_column(self, entries: Array) -> Array:
        return kernels(entries).segments(entries, self.levels)

    def statistic(self, rows: Array) -> Array:
        return (self.by_entry(rows) == self._codes).astype(rows.dtype)

    def natural(self, cells: Array) -> Array:
        return namespace(cells).log(interior(cells))

    def from_natural(self, natural: Array) -> Array:
        return namespace(natural).exp(natural - self.by_entry(self.column_partitions(natural)))

    def from_expectation(self, expectation: Array) -> Array:
        positive = interior(expectation)
        return positive / self.by_entry(self.by_column(positive))

    def column_partitions(self, natural: Array) -> Array:
        xp, peaks = namespace(natural), self._peaks(natural)
        return peaks + xp.log(self.by_column(xp.exp(natural - self.by_entry(peaks))))

    def metric_product(self, cells: Array, vector: Array) -> Array:
        return cells * (vector - self.by_entry(self.by_column(cells * vector)))

    def log_metric_determinant(self, cells: Array) -> Array:
        return self.natural(cells).sum(-1)

    def blurring(self, blur: Array) -> tuple[Array, Array]:
        return 1 - blur, blur / np.repeat(self.levels, self.levels).astype(blur.dtype)

    def typical(self, cells: Array) -> Array:
        at_peak = cells >= (1 - 1e-12) * self.by_entry(self._peaks(cells))
        return self._peaks(at_peak * self._codes).astype(cells.dtype)

    def sample(self, random: np.random.Generator, cell: Array, count: int) -> np.ndarray:
        columns = np.split(self.from_expectation(cell), np.cumsum(self.levels[:-1], dtype=int))
        return np.column_stack([random.choice(len(chances), count, p=chances) for chances in columns])
