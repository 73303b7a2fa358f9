"""Independent columns of two values. A cell holds each column's probability of the second."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.arrays import Array, kernels, namespace
from mdlbench.errors import InputError
from mdlbench.families.base.column import Column
from mdlbench.families.base.family import NumPyroForm
from mdlbench.families.base.independent import interior
from mdlbench.families.base.levels import WithLevels

_TINY = 1e-15


def _numpyro_bernoulli(probabilities: Any) -> Any:
    import numpyro.distributions as dist

    return dist.Bernoulli(probabilities).to_event(1)


@dataclass(frozen=True, kw_only=True)
class Bernoulli(WithLevels):
    name = "bernoulli"

    @classmethod
    def find_levels(cls, name: str | int, values: pd.Series) -> tuple:
        levels = super().find_levels(name, values)
        if len(levels) == 1 and levels[0] in (0, 1):
            return (False, True) if isinstance(levels[0], bool) else (0, 1)
        if len(levels) != 2:
            needs = "a Bernoulli column needs two. Make it categorical"
            raise InputError(f"Column {name!r} has {len(levels)} distinct values, and {needs}.")
        return levels

    @classmethod
    def entries(cls, column: Column) -> tuple:
        return column.levels[1:]

    @classmethod
    def probabilities(cls, means: np.ndarray) -> np.ndarray:
        return np.hstack([1 - means, means])

    def natural_from_means(self, means: Array) -> Array:
        return namespace(means).log(interior(means) / interior(1 - means))

    def means_from_natural(self, natural: Array) -> Array:
        return 1 / (1 + namespace(natural).exp(-natural))

    def inside(self, means: Array) -> Array:
        return namespace(means).minimum(interior(means), 1)

    def column_partitions(self, natural: Array) -> Array:
        return kernels(natural).softplus(natural)

    def blurring(self, blur: Array) -> tuple[Array, Array]:
        return 1 - blur, blur / 2

    def log_normaliser(self, count: Array, total: Array) -> Array:
        gammaln = kernels(total).gammaln
        return gammaln(total) + gammaln(namespace(total).maximum(count - total, _TINY * count)) - gammaln(count)

    def usual_strength(self, means: Array) -> Array:
        return namespace(means).full_like(means, 2)  # a row for each value

    def best_guess(self, means: Array) -> Array:
        return (means > 0.5).astype(means.dtype)

    def sample(self, random: np.random.Generator, cell: Array, count: int) -> np.ndarray:
        return random.binomial(1, cell, (count, self.width))

    def numpyro_form(self, cells: Array, centre: np.ndarray, scale: np.ndarray) -> NumPyroForm:
        return NumPyroForm(_numpyro_bernoulli, (cells,))
