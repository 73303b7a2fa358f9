"""Independent columns of counts. A cell holds each column's rate."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from mdlbench.geometry.discrete import Discrete, interior


@dataclass(frozen=True, kw_only=True)
class Poisson(Discrete):
    def natural(self, cell: Array) -> Array:
        return jnp.log(interior(cell))

    def from_natural(self, natural: Array) -> Array:
        return jnp.exp(natural)

    def from_expectation(self, expectation: Array) -> Array:
        return interior(expectation)

    def column_partitions(self, natural: Array) -> Array:
        return jnp.exp(natural)

    def log_metric_determinant(self, cell: Array) -> Array:
        return jnp.sum(jnp.log(cell))

    def log_base(self, rows: Array) -> Array:
        return -jnp.nansum(gammaln(rows + 1), 0)

    def blurred(self, statistic: Array, blur: Array) -> Array:
        return statistic + blur / 2

    def locate(self, cell: Array) -> Array:
        return jnp.sqrt(cell)  # which gives every rate about the same noise

    def sample(self, key: Array, cell: Array, dof: Array | None = None) -> Array:
        return jax.random.poisson(key, cell).astype(cell.dtype)

    def predict_columns(self, rows: Array, cells: Array, posterior: Array) -> Array:
        return cells.T @ posterior
