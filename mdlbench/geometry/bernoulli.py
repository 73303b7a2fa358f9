"""Independent 0/1 columns. A cell holds each column's probability of 1."""

from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import Array, namespace
from mdlbench.geometry.discrete import Discrete, interior


@dataclass(frozen=True, kw_only=True)
class Bernoulli(Discrete):
    def natural(self, cells: Array) -> Array:
        return namespace(cells).log(interior(cells) / interior(1 - cells))

    def from_natural(self, natural: Array) -> Array:
        return 1 / (1 + namespace(natural).exp(-natural))

    def from_expectation(self, expectation: Array) -> Array:
        return namespace(expectation).minimum(interior(expectation), 1)

    def column_partitions(self, natural: Array) -> Array:
        return namespace(natural).logaddexp(natural, 0)

    def metric_product(self, cells: Array, vector: Array) -> Array:
        return interior(cells) * interior(1 - cells) * vector

    def log_metric_determinant(self, cells: Array) -> Array:
        return namespace(cells).log(cells * (1 - cells)).sum(-1)

    def blurring(self, blur: Array) -> tuple[Array, Array]:
        return 1 - blur, blur / 2

    def typical(self, cells: Array) -> Array:
        return (cells > 0.5).astype(cells.dtype)

    def sample(self, random: np.random.Generator, cell: Array, count: int) -> np.ndarray:
        return random.binomial(1, cell, (count, self.width))
