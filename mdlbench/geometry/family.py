"""The geometry of an exponential family's members. `observer.py` has their work on rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mdlbench.arrays import Array, trees

# Each is a tree of arrays whose last axes only its family knows. Leading axes, such as fits and cells, broadcast.
Cells: TypeAlias = Any
Natural: TypeAlias = Any
Expectation: TypeAlias = Any


class Pull(NamedTuple):
    """The problem `min wL·D(left‖cell) + wR·D(cell‖right)`: `left` is a cell, `right` is given in θ."""

    left_weight: Array
    left: Cells
    right_weight: Array
    right: Natural


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """Densities `exp(θ·t(x) − ψ(θ))` against a base measure, over `width` columns. Hashable, to key compiled code."""

    width: int

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of free parameters, dim S."""

    @property
    def shared_dimension(self) -> int:
        """How many of them the cells of layer 1 have in common."""
        return 0

    @abstractmethod
    def natural(self, cells: Cells) -> Natural:
        """The canonical coordinates θ."""

    @abstractmethod
    def expectation(self, cells: Cells) -> Expectation:
        """The expectation coordinates η."""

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

    @abstractmethod
    def sample(self, random: np.random.Generator, cell: Cells, count: int) -> np.ndarray:
        """`(count, width)` rows from one cell."""

    def prepare(self, cells: Cells) -> Cells:
        """The same cells, holding whatever would otherwise be worked out at each use."""
        return cells

    def bare(self, cells: Cells) -> Cells:
        """The same cells, without that."""
        return cells

    def share(self, cells: Cells, mass: Array) -> Cells:
        """The nearest `(fits, cells)` of this mass that have the `shared_dimension` parameters in common."""
        return cells

    def divergence(self, first: Cells, second: Cells) -> Array:
        """The Kullback-Leibler divergence D(first‖second)."""
        eta, theta = self.expectation(first), self.natural(second)
        return self.negative_entropy(eta) - self.inner(theta, eta) + self.log_partition(theta)

    def pool(self, cells: Cells, shares: Array) -> Cells:
        """Means in η, for `(..., means, cells)` shares that sum to 1."""
        return self.from_expectation(trees.mix(shares, self.expectation(cells)))

    def exact_centroid(self, pull: Pull, cells: Cells) -> Cells | None:
        """A closed-form step towards the symmetrised centroid, if the family has one."""
        return None
