"""Independent 0/1 columns. A cell holds each column's probability of 1."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry.discrete import Discrete, interior


@dataclass(frozen=True, kw_only=True)
class Bernoulli(Discrete):
    def natural(self, cell: Array) -> Array:
        return jnp.log(interior(cell) / interior(1 - cell))

    def from_natural(self, natural: Array) -> Array:
        return jax.nn.sigmoid(natural)

    def from_expectation(self, expectation: Array) -> Array:
        return jnp.minimum(interior(expectation), 1)

    def column_partitions(self, natural: Array) -> Array:
        return jax.nn.softplus(natural)

    def log_metric_determinant(self, cell: Array) -> Array:
        return jnp.sum(jnp.log(cell * (1 - cell)))

    def blurred(self, statistic: Array, blur: Array) -> Array:
        return (1 - blur) * statistic + blur / 2

    def sample(self, key: Array, cell: Array, dof: Array | None = None) -> Array:
        return jax.random.bernoulli(key, cell).astype(cell.dtype)

    def predict_columns(self, rows: Array, cells: Array, posterior: Array) -> Array:
        return (cells.T @ posterior > 0.5).astype(rows.dtype)
