"""Independent columns of category codes. A cell holds all columns' probabilities, end to end."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mdlbench.geometry.discrete import Discrete, interior


@dataclass(frozen=True, kw_only=True)
class Categorical(Discrete):
    """Column i takes the codes `0 .. levels[i] − 1`. θ is the log-probability, up to a constant a column."""

    levels: tuple[int, ...]

    @property
    def owners(self) -> np.ndarray:
        return np.repeat(np.arange(self.width), self.levels)

    @property
    def _codes(self) -> np.ndarray:
        return np.concatenate([np.arange(count, dtype=np.int32) for count in self.levels])

    @property
    def dimension(self) -> int:
        return sum(self.levels) - self.width

    def _totals(self, entries: Array) -> Array:
        return jax.ops.segment_sum(entries, self.owners, self.width, indices_are_sorted=True)

    def _peaks(self, entries: Array) -> Array:
        return jax.ops.segment_max(entries, self.owners, self.width, indices_are_sorted=True)

    def _likeliest(self, entries: Array) -> Array:
        at_peak = entries == self._peaks(entries)[self.owners]
        return self._peaks(jnp.where(at_peak, self._codes, 0)).astype(entries.dtype)

    def statistic(self, row: Array) -> Array:
        return (row[self.owners] == self._codes).astype(row.dtype)

    def natural(self, cell: Array) -> Array:
        return jnp.log(interior(cell))

    def from_natural(self, natural: Array) -> Array:
        return jnp.exp(natural - self.column_partitions(natural)[self.owners])

    def from_expectation(self, expectation: Array) -> Array:
        positive = interior(expectation)
        return positive / self._totals(positive)[self.owners]

    def column_partitions(self, natural: Array) -> Array:
        peaks = self._peaks(jax.lax.stop_gradient(natural))
        return peaks + jnp.log(self._totals(jnp.exp(natural - peaks[self.owners])))

    def log_metric_determinant(self, cell: Array) -> Array:
        return jnp.sum(jnp.log(cell))

    def blurred(self, statistic: Array, blur: Array) -> Array:
        return (1 - blur) * statistic + blur / jnp.asarray(self.levels, statistic.dtype)[self.owners]

    def sample(self, key: Array, cell: Array, dof: Array | None = None) -> Array:
        return self._likeliest(self.natural(cell) + jax.random.gumbel(key, cell.shape, cell.dtype))

    def predict_columns(self, rows: Array, cells: Array, posterior: Array) -> Array:
        return jax.vmap(self._likeliest, 1, 1)(cells.T @ posterior)
