"""Independent columns of counts. A cell holds each column's rate."""

from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import Array, kernels, namespace
from mdlbench.geometry.discrete import Discrete, interior


@dataclass(frozen=True, kw_only=True)
class Poisson(Discrete):
    start_softening = 0.0  # a share of the large counts would swamp the small ones

    def natural(self, cells: Array) -> Array:
        return namespace(cells).log(interior(cells))

    def from_natural(self, natural: Array) -> Array:
        return namespace(natural).exp(natural)

    def from_expectation(self, expectation: Array) -> Array:
        return interior(expectation)

    def column_partitions(self, natural: Array) -> Array:
        return self.from_natural(natural)

    def metric_product(self, cells: Array, vector: Array) -> Array:
        return cells * vector

    def log_metric_determinant(self, cells: Array) -> Array:
        return self.natural(cells).sum(-1)

    def log_base(self, rows: Array) -> Array:
        return -kernels(rows).gammaln(rows + 1)

    def blurring(self, blur: Array) -> tuple[float, Array]:
        return 1.0, blur / 2

    def locate(self, cells: Array) -> Array:
        return namespace(cells).sqrt(cells)  # which gives every rate about the same noise

    def sample(self, random: np.random.Generator, cell: Array, count: int) -> np.ndarray:
        return random.poisson(cell, (count, self.width))
