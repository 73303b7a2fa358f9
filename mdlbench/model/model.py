"""The one record of a fit, which estimators, searches, streams, files and plots all hold."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mdlbench.arrays import Array, trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.data.domains import Domain, Domains
from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.families.base.conjugate import Belief, weights_price
from mdlbench.families.base.family import Blur
from mdlbench.families.base.geometry import Cells, Geometry
from mdlbench.families.base.warp import PARAMETERS_A_WARP
from mdlbench.geometry.prior import novelty
from mdlbench.model import conditioning, density
from mdlbench.model.density import Density
from mdlbench.model.drift import Bins, Census
from mdlbench.model.mixture import Mixture

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

SAME_OPTIMUM = 2e-3  # nats a row: starts whose costs differ by less have found the same optimum
_QUANTILE_DRAWS = 2**14  # from which a density's own quantiles are found
_ROWS_AT_A_TIME = 2**15


def free_parameters(family: Geometry, cells: int) -> int:
    """Of a mixture of so many cells, with its weights."""
    return cells * (family.dimension - family.shared_dimension + 1) - 1 + family.shared_dimension


class Predictive(NamedTuple):
    """The mixture from which a new row comes, with the parameters of layer 1 integrated out."""

    weights: Array
    cells: Cells


class Learned(NamedTuple):
    """What the conjugate link has learned about a layer. Each array begins `(fits, cells)`."""

    strength: Array  # (…, blocks) of the links upward, the same for every cell
    prior: Belief
    price: Array  # whose sum over all layers is the log-likelihood of the training rows, less the log-evidence
    rows: Cells = None  # in layer 1: where the rows alone would put the cells
    predictive: Predictive | None = None  # in layer 1


class LinksBelow(NamedTuple):
    """`(fits, cells, children)` links from the layer below."""

    latest: Array
    damped: Array  # their running mean


class Layer(NamedTuple):
    weights: Array  # (fits, cells)
    cells: Cells  # (fits, cells, …) in scaled units
    diagonal: Array | None = None  # during a fit with the shape link: the covariances of the diagonal parents
    learned: Learned | None = None  # with the conjugate link
    links: LinksBelow | None = None  # during a fit with the conjugate link


class Outcome(NamedTuple):
    """How each fit went."""

    history: np.ndarray  # (fits, room) the cost at each iteration, as far as there was room
    iterations: np.ndarray  # (fits,)
    converged: np.ndarray  # (fits,)
    collapsed: np.ndarray  # (fits, cells of layer 1) which are held open by the blur alone
    sound: np.ndarray  # (fits,) False where the arithmetic broke down
    start_costs: np.ndarray | None = None  # (fits, restarts) where each restart ended, before any last run

    @property
    def recurrences(self) -> int:
        """How many of the first fit's restarts ended at its best optimum."""
        costs = np.zeros(1) if self.start_costs is None else self.start_costs[0]
        return int(np.sum(costs <= np.nanmin(costs) + SAME_OPTIMUM))


class Continuation(NamedTuple):
    """What a fit needs, besides its layers, to go on with more rows."""

    blur: Blur
    unit_variance: np.ndarray  # (fits, columns), as in `Data`
    varying: np.ndarray  # (fits, columns), as in `Data`
    mass: np.ndarray  # (fits,) the weight of the rows so far


class Model(NamedTuple):
    """Float64 NumPy arrays, each with a leading axis of fits. A lone fit is a batch of one.

    The queries here are for a lone fit, and take the `(rows, columns)` values of `Schema.read`. To ask every fit of
    a batch, use `mixture`.
    """

    schema: Schema
    scaling: Scaling
    layers: tuple[Layer, ...]  # from the rows upward
    links: tuple[np.ndarray, ...]  # (fits, children, parents), above each layer but the top
    outcome: Outcome
    continuation: Continuation | None = None
    stack: Density = ()  # the density, unless that is layer 1
    domains: Domains | None = None  # what the columns can hold, if a search has noted that

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(layer.weights.shape[1] for layer in self.layers)

    @property
    def mixture(self) -> Mixture:
        """Layer 1, which assigns rows to cells."""
        return Mixture(self.schema, self.scaling, self.layers[0].weights, self.layers[0].cells)

    @property
    def predictive(self) -> Mixture:
        """Layer 1 as it scores new rows. Only the conjugate link allows for the error of its estimates."""
        learned = self.layers[0].learned
        return (
            Mixture(self.schema, self.scaling, *learned.predictive) if learned and learned.predictive else self.mixture
        )

    @property
    def density(self) -> Density:
        """What scores, conditions and samples."""
        return self.stack or (self.predictive,)

    @property
    def strengths(self) -> tuple[np.ndarray, ...]:
        """For each layer, the `(fits, blocks)` strengths of its priors. Only the conjugate link has any."""
        return tuple(layer.learned.strength[:, 0] for layer in self.layers if layer.learned)

    def lone(self, fit: int, widths: tuple[int, ...]) -> "Model":
        """One fit of a batch, with only the first so many cells of each layer."""
        model = trees.for_fits(self, np.s_[fit : fit + 1])
        layers = (trees.take(layer, np.s_[:, :width]) for layer, width in zip(model.layers, widths, strict=True))
        links = (each[:, :below, :above] for each, (below, above) in zip(model.links, pairwise(widths), strict=True))
        model = model._replace(layers=tuple(layers), links=tuple(links))
        return model.with_outcome(collapsed=model.outcome.collapsed[:, : widths[0]])

    def with_outcome(self, **changes: Any) -> "Model":
        return self._replace(outcome=self.outcome._replace(**changes))

    # Scoring.

    def log_density(self, values: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """`(rows,)`, in the data's units."""
        return density.log_density(self.density, values, backend)

    def log_likelihoods(self, values: np.ndarray, backend: Backend = NUMPY) -> np.ndarray:
        """`(rows,)` under layer 1, even if there is a stack."""
        return density.log_density((self.mixture,), values, backend)

    @property
    def parameters(self) -> int:
        """How many are free in layer 1 and the warps."""
        family = self.schema.family
        of_cells = free_parameters(family, self.widths[0]) + family.extra_parameters(self.layers[0].cells)
        return of_cells + PARAMETERS_A_WARP * len(self.schema.warps)

    def model_length(self, rows: float, widths: np.ndarray | None = None) -> np.ndarray:
        """`(fits,)`: the nats that the description length adds to the negative log-likelihood of so many rows.

        Each parameter costs half the logarithm of the count that it was learned from. Each cell also pays its novelty
        under the prior that its parents induce. With the conjugate link, the cells pay their price in the evidence.
        `(fits, layers)` widths are for a batch whose fits do not use all their cells.
        """
        family = self.schema.family
        tails_and_warps = self.parameters - free_parameters(family, self.widths[0])
        length = np.full(len(self.outcome.sound), tails_and_warps / 2 * math.log(rows))
        if prices := [layer.learned.price.sum(1) for layer in self.layers if layer.learned]:
            # The price takes off ln K! for the cells' orders. Cells that are all alike have no such orders, and so
            # could gain by being many. But whatever else they cost, their weights do.
            weights = self.layers[0].weights
            return length + np.maximum(sum(prices), weights_price(rows * weights, weights > 0))
        by_layer = np.array([self.widths] if widths is None else widths).T
        own_parameters = family.dimension - family.shared_dimension
        length += (own_parameters * by_layer[0] + family.shared_dimension) / 2 * math.log(rows)
        for depth, (children, parents) in enumerate(pairwise(self.layers)):
            length += family.dimension * by_layer[depth + 1] / 2 * np.log(by_layer[depth])
            novelties = NUMPY.run(novelty, (family,), children.cells, parents.cells, parents.weights)
            length += novelties.sum(1, where=np.arange(self.widths[depth]) < by_layer[depth, :, None])
        return length

    # Assigning. Layers are numbered from 1.

    def assign(self, values: np.ndarray, layer: int = 1, backend: Backend = NUMPY) -> np.ndarray:
        """`(rows,)`: each row's likeliest cell of layer 1, followed up its strongest links to this layer."""
        cells = self.mixture.likeliest(self.schema.to_numbers(values)[None], backend)
        return self.ancestors(cells, layer)[0]

    def ancestors(self, cells: np.ndarray, layer: int) -> np.ndarray:
        """Follow `(fits, rows)` cells of layer 1 up their strongest links, to this layer."""
        for links in self.links[: layer - 1]:
            cells = np.take_along_axis(links[: len(cells)].argmax(2), cells, 1)
        return cells

    def responsibilities(self, values: np.ndarray, layer: int = 1, backend: Backend = NUMPY) -> np.ndarray:
        """`(rows, cells)`: the responsibilities of layer 1, carried up through all links to this layer."""
        (responsibilities,) = self.mixture.responsibilities(self.schema.to_numbers(values)[None], backend)
        return self.carried_up(responsibilities, layer)

    def carried_up(self, responsibilities: np.ndarray, layer: int) -> np.ndarray:
        """From those of layer 1 to those of this layer."""
        for (links,) in self.links[: layer - 1]:
            responsibilities = responsibilities @ links
        return responsibilities

    def census(self, values: np.ndarray, weights: np.ndarray, bins: Bins, layer: int) -> Census:
        """Count the rows in these bins, and in the cells of this layer."""
        schema = self.schema.with_warps({})

        def of_piece(first: int) -> Census:
            rows = np.s_[first : first + _ROWS_AT_A_TIME]
            labels = self.responsibilities(values[rows], layer).argmax(1)
            return Census.of(
                schema, bins, schema.to_numbers(values[rows]), weights[rows], labels, self.widths[layer - 1]
            )

        return trees.total(*map(of_piece, range(0, len(values), _ROWS_AT_A_TIME)))

    # Conditioning and sampling.

    def conditional_means(self, values: np.ndarray) -> np.ndarray:
        """Copy the values, with the conditional mean of each missing number, and the mode of each missing category."""
        return conditioning.conditional_means(self.density, values)

    def completions(
        self, values: np.ndarray, densities: Sequence[Density], count: int, random: np.random.Generator
    ) -> Iterator[tuple[int, np.ndarray]]:
        """So many copies of the values, with their gaps drawn given the rest of each row by each density in turn.

        Each comes with its number, since those of one density are made together.
        """
        held, is_missing = self._holding(for_imputing=True), self.schema.is_missing(values)
        for first, its_density in enumerate(densities[:count]):
            turns = range(first, count, len(densities))
            copies, _ = conditioning.conditional_draws(its_density, values, len(turns), random)
            yield from zip(turns, np.where(is_missing, held(copies), copies), strict=True)

    def sample(self, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw `(count, columns)` values. Also return the cell of the density that each row came from."""
        values, cells = density.sample(self.density, count, random)
        return self._holding(for_imputing=False)(values), cells

    def sample_given(self, row: np.ndarray, count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """As `sample`, but keep the observed values of this `(1, columns)` row, and draw the others given them."""
        copies, cells = conditioning.conditional_draws(self.density, row, count, random)
        if not (is_missing := self.schema.is_missing(row)).any():
            cells[:] = conditioning.log_joint(self.density, row).argmax()
        return np.where(is_missing, self._holding(for_imputing=True)(copies[:, 0]), row), cells[:, 0]

    def gaussian_domains(self) -> dict[int, Domain]:
        """By place."""
        positions = self.schema.order[: self.schema.continuous]
        return dict(enumerate(self.domains.columns[position] for position in positions)) if self.domains else {}

    def _many_draws(self, domains: Iterable[Domain]) -> np.ndarray:
        """`(draws, columns)` values of the density, if any of these domains needs its quantiles."""
        if not any(domain.levels for domain in domains):
            return np.empty((0, len(self.schema.columns)))
        return density.sample(self.density, _QUANTILE_DRAWS, np.random.default_rng(0))[0]

    def _holding(self, for_imputing: bool) -> Callable[[np.ndarray], np.ndarray]:
        """The map from `(..., columns)` draws of the density to values that their columns can hold."""
        domains = {
            place: each.for_imputing() if for_imputing else each for place, each in self.gaussian_domains().items()
        }
        many = self._many_draws(domains.values())

        def held(drawn: np.ndarray) -> np.ndarray:
            drawn = drawn.copy() if domains else drawn
            for place, domain in domains.items():
                drawn[..., place] = domain.drawn(drawn[..., place], many[:, place])
            return drawn

        return held

    def held_quantiles(self, quantiles: np.ndarray, place: int) -> np.ndarray:
        """Map the density's conditional quantiles of one column to values that it can hold, as its draws are."""
        if place not in (domains := self.gaussian_domains()):
            return quantiles
        domain = domains[place].for_imputing()
        return domain.nearest(domain.with_spikes(quantiles, self._many_draws([domain])[:, place]))

    def best_guesses(self, values: np.ndarray) -> np.ndarray:
        """`conditional_means`, each at the nearest value that its column can hold."""
        means, is_missing = self.conditional_means(values), self.schema.is_missing(values)
        for place, domain in self.gaussian_domains().items():
            means[is_missing[:, place], place] = domain.nearest(means[is_missing[:, place], place])
        return means

    def to_numpyro(self) -> "Distribution":
        from mdlbench.model.distribution import RowDistribution  # which loads JAX

        return RowDistribution(self.density)
