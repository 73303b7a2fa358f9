"""The one interface through which the networks see an exponential family."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.geometry.centroid import Pull, descend

# Each of these is a pytree whose layout only its family knows. `Cells` has a leading cell axis.
Cell: TypeAlias = Any
Cells: TypeAlias = Any
Natural: TypeAlias = Any
Expectation: TypeAlias = Any
Blur: TypeAlias = Any
Statistics: TypeAlias = Any
Collect: TypeAlias = Callable[[Array], Statistics]


@dataclass(frozen=True, kw_only=True)
class Family(ABC):
    """Densities `exp(θ·t(x) − ψ(θ))` against a base measure, over `width` columns.

    A family is a hashable value, so that it can be a static argument of a compiled fit. Rows come
    as `(width, rows)` arrays and links as `(cells, rows)`: with the long axis last, both vectorise.

    `missing` says that rows may hold NaN, which is marginalised. `precise` asks for row arithmetic
    that is slower but cannot cancel (see `cancellation`).
    """

    width: int
    missing: bool = False
    precise: bool = False

    # One member

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The number of free parameters, dim S."""

    @abstractmethod
    def statistic(self, row: Array) -> Expectation:
        """The sufficient statistic t(x) of one complete row."""

    @abstractmethod
    def natural(self, cell: Cell) -> Natural:
        """The canonical coordinates θ."""

    @abstractmethod
    def expectation(self, cell: Cell) -> Expectation:
        """The expectation coordinates η."""

    @abstractmethod
    def from_natural(self, natural: Natural) -> Cell: ...

    @abstractmethod
    def from_expectation(self, expectation: Expectation) -> Cell: ...

    @abstractmethod
    def log_partition(self, natural: Natural) -> Array:
        """ψ(θ)."""

    @abstractmethod
    def negative_entropy(self, expectation: Expectation) -> Array:
        """ψ*(η), against the base measure."""

    @abstractmethod
    def log_metric_determinant(self, cell: Cell) -> Array:
        """ln|g(θ)|, which is −ln|g(η)|, in coordinates with no redundant entry."""

    @abstractmethod
    def sample(self, key: Array, cell: Cell, dof: Array | None = None) -> Array:
        """One row. `dof` is as in `log_density`."""

    def metric_product(self, natural: Natural, vector: Natural) -> Expectation:
        """The Fisher metric g(θ) times a vector: how η moves when θ moves along it."""
        return jax.jvp(lambda theta: self.expectation(self.from_natural(theta)), (natural,), (vector,))[1]

    def divergence(self, first: Cell, second: Cell) -> Array:
        """The Kullback-Leibler divergence D(first‖second)."""
        eta, theta = self.expectation(first), self.natural(second)
        return self.negative_entropy(eta) - trees.inner(eta, theta) + self.log_partition(theta)

    def pool(self, cells: Cells, shares: Array) -> Cell:
        """The mean in η, for shares that sum to 1."""
        return self.from_expectation(trees.weighted_sum(jax.vmap(self.expectation)(cells), shares))

    def centroid(self, pull: Pull, cell: Cell, solver: str) -> Cell:
        """Move `cell` towards the symmetrised centroid, never raising its cost."""
        return descend(self, pull, cell)

    # A block of rows against a layer of cells

    @property
    def row_footprint(self) -> tuple[int, int]:
        """About how many numbers a pass holds for one row: in all, and for each cell."""
        return self.dimension + self.width, 2

    def without_gaps(self) -> "Family":
        """A family that collects the same statistics, and is faster on rows that hold no NaN."""
        return self

    def log_base(self, rows: Array) -> Array:
        """The log of the base measure at each row's observed columns."""
        return jnp.zeros(rows.shape[1], rows.dtype)

    @abstractmethod
    def observe(self, rows: Array, cells: Cells, blur: Blur) -> tuple[Array, Collect]:
        """Each blurred row's `θ·t − ψ` under each cell, and a function from links to statistics.

        Statistics add up over blocks. With missing values they are expectations under the cells.
        """

    @abstractmethod
    def estimate(self, statistics: Statistics, mass: Array, cells: Cells, blur: Blur) -> Cells:
        """The mean in η of the blurred rows, of total weight `mass`, that each of `cells` collected."""

    @abstractmethod
    def log_density(self, rows: Array, cells: Cells, dof: Array | None = None) -> Array:
        """Normalised `(cells, rows)` log-densities. `dof` gives Gaussian cells Student-t tails."""

    @abstractmethod
    def predict_columns(self, rows: Array, cells: Cells, posterior: Array) -> Array:
        """Each column's conditional mean, or its mode if it is a category. Valid where rows are NaN."""

    def cancellation(self, cells: Cells) -> Array:
        """By what factor the arithmetic without `precise` magnifies rounding errors at these cells."""
        return jnp.ones(())

    # Starting a fit

    @abstractmethod
    def embed(self, rows: Array) -> Array:
        """Rows as `(features, rows)` points for k-means, NaN where missing."""

    @abstractmethod
    def locate(self, cell: Cell) -> Array:
        """A cell's mean in the space of `embed`."""

    @abstractmethod
    def choose_blur(self, rows: Array, starts: Array, blur: Array) -> Blur:
        """The blur to fit with, given `(starts, cells, rows)` weighted links. A NaN `blur` is "auto"."""

    @abstractmethod
    def initial(self, rows: Array, links: Array, blur: Blur, soften: bool) -> Cells:
        """Cells for weighted links, which `soften` may spread if hard ones would lock the fit in."""

    def widen(self, cells: Cells, others: Cells) -> Cells:
        """`cells` with the covariances of `others`, if the family has any."""
        return cells


def blur_floor(array: Array) -> float:
    """The share of blur kept even at blur 0, so that a collapsed cell stays inside its family."""
    return 1e-12 if array.dtype == jnp.float64 else 1e-6


def fill_empty(links: Array) -> Array:
    """Let a cell without rows start as the whole sample does."""
    return jnp.where(links.sum(1, keepdims=True) > 0, links, links.sum(0))
