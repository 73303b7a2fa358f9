"""Independent columns of counts. A cell holds each column's rate."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mdlbench.arrays import Array, kernels, namespace, trees
from mdlbench.families.base.column import Column
from mdlbench.families.base.family import EStep, Moments, NumPyroForm
from mdlbench.families.base.independent import Independent, interior
from mdlbench.families.base.laws import CountLaw
from mdlbench.families.base.rows import Rows

_KNEE = 10  # nats a column: about what it costs to state a rate outright
IMPOSSIBLE_DISPERSION = "a dispersion is impossible"


class Counts(NamedTuple):
    mean: Array  # (..., columns)
    dispersion: Array | None = None  # (..., columns) r. The cells are then negative binomial, as a predictive is


def log_mass(counts: Array, mean: Array, dispersion: Array) -> Array:
    """Of the negative binomial distribution with the variance `mean + mean² / dispersion`."""
    xp, gammaln = namespace(counts, mean), kernels(counts, mean).gammaln
    log_ways = gammaln(counts + dispersion) - gammaln(dispersion) - gammaln(counts + 1)
    return log_ways - (counts * xp.log1p(dispersion / mean) + dispersion * xp.log1p(mean / dispersion))


def _numpyro_poisson(rates: Any) -> Any:
    import numpyro.distributions as dist

    return dist.Poisson(rates).to_event(1)


def _numpyro_negative_binomial(means: Any, dispersions: Any) -> Any:
    import numpyro.distributions as dist

    return dist.NegativeBinomial2(means, dispersions).to_event(1)


@dataclass(frozen=True, kw_only=True)
class Poisson(Independent):
    name = "poisson"
    title: ClassVar[str] = "Poisson"
    stored_dispersion: ClassVar[str] = "poisson_dispersion"  # the name of that array in a file
    start_softening = 0.0  # a share of the large counts would swamp the small ones
    has_linear_link_cost = False

    @classmethod
    def encode(cls, column: Column, values: pd.Series) -> np.ndarray:
        numbers = super().encode(column, values)
        is_no_count = (numbers < 0) | (numbers != np.round(numbers))
        column.refuse(values, is_no_count, f"not a count, as the {cls.title} family needs")
        return numbers

    def expectation(self, cells: Counts) -> Array:
        return cells.mean

    def cells_from_means(self, means: Array) -> Counts:
        return Counts(means)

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

    def log_normaliser(self, count: Array, total: Array) -> Array:
        return kernels(total).gammaln(total) - total * namespace(count).log(count)

    def predictive(self, cells: Counts, total: Array) -> Counts:
        """A Gamma posterior makes a count negative binomial. Its spread adds to any that the cell has already."""
        return Counts(cells.mean, total if cells.dispersion is None else 1 / (1 / total + 1 / cells.dispersion))

    def e_step(self, rows: Rows, cells: Counts, offset: Array, blur: Array | None) -> EStep:
        """Overdispersed cells only score rows here. `NegativeBinomial` fits them."""
        step = super().e_step(rows, cells, offset, blur)
        if cells.dispersion is None:
            return step
        counts, observed, parameters = rows.zero_filled(), rows.observed(), (cells.mean, cells.dispersion)

        def add_column(column: int, scores: Array) -> Array:
            mean, dispersion = trees.take(parameters, np.s_[:, :, column, None])
            return scores + observed[:, None, column] * log_mass(counts[:, None, column], interior(mean), dispersion)

        offsets = namespace(offset).broadcast_to(offset[..., None], step.scores.shape)
        return step._replace(scores=kernels(offset).for_loop(0, self.width, add_column, offsets))

    def sample(self, random: np.random.Generator, cell: Counts, count: int) -> np.ndarray:
        shape = count, self.width
        factors = 1.0 if cell.dispersion is None else random.gamma(cell.dispersion, 1 / cell.dispersion, shape)
        return random.poisson(cell.mean * factors, shape)

    def count_law(self, cells: Counts) -> CountLaw:
        mean, dispersion = interior(cells.mean), cells.dispersion
        if dispersion is None:
            return CountLaw(stats.poisson, (mean,))
        return CountLaw(stats.nbinom, (dispersion, dispersion / (dispersion + mean)))

    def moved_alike(self, cells: Counts, start: Counts, end: Counts, share: float) -> Counts:
        return super().moved_alike(cells, start, end, share)._replace(dispersion=cells.dispersion)

    def moments(self, cells: Counts, centre: np.ndarray, scale: np.ndarray) -> Moments:
        excess = 0 if cells.dispersion is None else cells.mean**2 / cells.dispersion
        return Moments(cells.mean, cells.mean + excess)

    def numpyro_form(self, cells: Counts, centre: np.ndarray, scale: np.ndarray) -> NumPyroForm:
        if cells.dispersion is None:
            return NumPyroForm(_numpyro_poisson, (cells.mean,))
        return NumPyroForm(_numpyro_negative_binomial, (cells.mean, cells.dispersion))

    def to_arrays(self, cells: Counts) -> dict[str, np.ndarray | None]:
        return {self.name: cells.mean, self.stored_dispersion: cells.dispersion}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Counts:
        return Counts(arrays[self.name], arrays.get(self.stored_dispersion))

    def fault(self, cells: Counts, count: int, is_first_layer: bool) -> str | None:
        dispersion = cells.dispersion
        if dispersion is not None and not (dispersion.shape == cells.mean.shape and (dispersion > 0).all()):
            return IMPOSSIBLE_DISPERSION
        return super().fault(cells, count, is_first_layer)
