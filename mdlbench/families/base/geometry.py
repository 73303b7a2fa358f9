"""The geometry of an exponential family: all that the layers above the first need to know of their cells."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from mdlbench.arrays import Array, namespace, shares, trees

# Each is a tree of arrays whose last axes only its family knows. Leading axes, such as fits and cells, broadcast.
Cells: TypeAlias = Any
Natural: TypeAlias = Any
Expectation: TypeAlias = Any


class Side(NamedTuple):
    """Something that pulls on each cell of a layer when it is relocated.

    A left side is the first argument of the divergence, and its point is a cell. A right side is the second argument,
    and its point is given in θ.
    """

    weight: Array  # (fits, cells)
    point: Cells | Natural


class Pull(NamedTuple):
    """The problem `min left_weight · D(left‖cell) + right_weight · D(cell‖right)`, with `right` given in θ."""

    left_weight: Array
    left: Cells
    right_weight: Array
    right: Natural


def combine_sides(sides: list[Side], mean: Callable[[Cells, Array], Cells]) -> Side:
    """Replace several sides by one that pulls alike. `mean` averages points, given their shares."""
    if len(sides) == 1:
        return sides[0]
    weights, points = trees.join([trees.take(side, np.s_[:, :, None]) for side in sides], 2)
    point = mean(points, shares(weights)[:, :, None])
    return Side(weights.sum(2), trees.take(point, np.s_[:, :, 0]))


@dataclass(frozen=True, kw_only=True)
class Geometry(ABC):
    """Densities `exp(θ·t(x) − ψ(θ))` against a base measure, over `width` columns. Hashable, to key compiled code."""

    width: int

    # Fields of the cells, such as factor loadings, that only layer 1 has and only its rows decide. Links ignore them.
    row_parameters: ClassVar[tuple[str, ...]] = ()
    # False for a family that overrides `link_cost` and `link_slope`.
    has_linear_link_cost: ClassVar[bool] = True

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of free parameters of one cell."""

    @property
    def shared_dimension(self) -> int:
        """How many of them the cells of layer 1 have in common."""
        return 0

    @abstractmethod
    def natural(self, cells: Cells) -> Natural:
        """The natural parameters θ."""

    @abstractmethod
    def expectation(self, cells: Cells) -> Expectation:
        """The expectation parameters η, which are the mean of t(x)."""

    @abstractmethod
    def from_natural(self, natural: Natural) -> Cells: ...

    @abstractmethod
    def from_expectation(self, expectation: Expectation) -> Cells: ...

    @abstractmethod
    def inner(self, natural: Natural, expectation: Expectation) -> Array:
        """θ·η."""

    @abstractmethod
    def log_partition(self, natural: Natural) -> Array:
        """ψ(θ)."""

    @abstractmethod
    def negative_entropy(self, expectation: Expectation) -> Array:
        """ψ*(η), against the base measure."""

    @abstractmethod
    def metric_product(self, cells: Cells, vector: Natural) -> Expectation:
        """The Fisher metric g(θ) times a vector: how η moves when θ moves along it."""

    @abstractmethod
    def log_metric_determinant(self, cells: Cells) -> Array:
        """ln|g(θ)|, which is −ln|g(η)|, in coordinates with no redundant entry."""

    def prepare(self, cells: Cells) -> Cells:
        """Return the same cells, with a cache of whatever would otherwise be worked out at each use."""
        return cells

    def bare(self, cells: Cells) -> Cells:
        """Return the same cells, without any cache."""
        return cells

    def with_row_parameters(self, cells: Cells, source: Cells | None) -> Cells:
        """Return the cells with the `row_parameters` of `source`, or without any."""
        if not self.row_parameters:
            return cells
        return cells._replace(**{name: getattr(source, name, None) for name in self.row_parameters})

    def divergence(self, first: Cells, second: Cells) -> Array:
        """The Kullback-Leibler divergence D(first‖second)."""
        eta, theta = self.expectation(first), self.natural(second)
        return self.negative_entropy(eta) - self.inner(theta, eta) + self.log_partition(theta)

    def link_cost(self, divergences: Array) -> Array:
        """What a link between cells costs, given their divergence. It must be concave, and rise."""
        return divergences

    def link_slope(self, divergences: Array) -> Array:
        """The derivative of `link_cost`."""
        return namespace(divergences).ones_like(divergences)

    def pool(self, cells: Cells, shares: Array) -> Cells:
        """Average cells in η, which matches moments. The `(..., averages, cells)` shares sum to 1."""
        return self.from_expectation(trees.mix(shares, self.expectation(cells)))

    def exact_centroid(self, pull: Pull, cells: Cells) -> Cells | None:
        """Take a closed-form step towards the solution of the pull. None if the family has no such step."""
        return None
