"""Independent columns of counts. A cell holds each column's rate."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mdlbench.arrays import Array, kernels, namespace
from mdlbench.families.base.column import Column
from mdlbench.families.base.family import NumPyroForm
from mdlbench.families.base.geometry import Cells
from mdlbench.families.base.independent import Independent, interior

_KNEE = 10  # nats a column: about what it costs to state a rate outright


def _numpyro_poisson(rates: Any) -> Any:
    import numpyro.distributions as dist

    return dist.Poisson(rates).to_event(1)


@dataclass(frozen=True, kw_only=True)
class Poisson(Independent):
    name = "poisson"
    title: ClassVar[str] = "Poisson"
    start_softening = 0.0  # a share of the large counts would swamp the small ones
    has_linear_link_cost = False

    @classmethod
    def encode(cls, column: Column, values: pd.Series) -> np.ndarray:
        numbers = super().encode(column, values)
        is_no_count = (numbers < 0) | (numbers != np.round(numbers))
        column.refuse(values, is_no_count, f"not a count, as the {cls.title} family needs")
        return numbers

    def natural_from_means(self, means: Array) -> Array:
        return namespace(means).log(interior(means))

    def means_from_natural(self, natural: Array) -> Array:
        return namespace(natural).exp(natural)

    def column_partitions(self, natural: Array) -> Array:
        return namespace(natural).exp(natural)

    def variances(self, means: Array) -> Array:
        return means

    def log_base(self, values: Array) -> Array:
        return -kernels(values).gammaln(values + 1)

    def blurring(self, blur: Array) -> tuple[float, Array]:
        return 1.0, blur / 2

    def to_points(self, means: Array) -> Array:
        return namespace(means).sqrt(means)  # which gives every rate about the same noise

    def _beyond_knee(self, divergences: Array) -> Array:
        return namespace(divergences).maximum(divergences - _KNEE * self.width, 0) / (self.width / 2)

    def link_cost(self, divergences: Array) -> Array:
        """Beyond a knee, the cost grows as a logarithm.

        A Gaussian parent widens to cover far children, so their cost grows in that way by itself. A Poisson parent
        cannot widen, and would drag the cells of small counts away from their rows.
        """
        xp = namespace(divergences)
        return xp.minimum(divergences, _KNEE * self.width) + self.width / 2 * xp.log1p(self._beyond_knee(divergences))

    def link_slope(self, divergences: Array) -> Array:
        return 1 / (1 + self._beyond_knee(divergences))

    def sample(self, random: np.random.Generator, cell: Cells, count: int) -> np.ndarray:
        return random.poisson(cell, (count, self.width))

    def numpyro_form(self, cells: Cells, centre: np.ndarray, scale: np.ndarray) -> NumPyroForm:
        return NumPyroForm(_numpyro_poisson, (cells,))
