"""The work of a family on rows: scoring them, collecting their statistics, and starting a fit.

Rows are `(fits, columns, rows)` and links `(fits, cells, rows)`: with the long axis last, both vectorise.
Rows that all fits share have a leading axis of length 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mdlbench.arrays import Array, matmul, namespace
from mdlbench.geometry.family import Cells, Family

# The square of a fitted value must stay finite, even after it is multiplied by a tight cell's precision.
FARTHEST = 1e130
# Trees of arrays, with a leading axis of fits, that only their observer can read.
Blur: TypeAlias = Any
Sums: TypeAlias = Any


class Rows(NamedTuple):
    values: Array
    gaps: Array | None = None
    """None if no value is NaN. Else `(fits, most, rows)`: the `coupled` columns that a row lacks, padded past them."""

    def seen(self) -> Array:
        """1 where a value is observed, else 0."""
        return (~namespace(self.values).isnan(self.values)).astype(self.values.dtype)

    def over_seen(self, terms: Array) -> Array:
        """For each row, the sum of `(fits, cells, columns)` terms over its observed columns."""
        return terms.sum(-1, keepdims=True) if self.gaps is None else matmul(terms, self.seen())

    def absent(self, links: Array) -> Array:
        """The `(fits, cells, columns)` weight of the rows that lack each column."""
        return matmul(links, (1 - self.seen()).mT)


class Observation(NamedTuple):
    scores: Array  # (fits, cells, rows): the offset, plus each blurred row's `θ·t − ψ`
    collect: Callable[..., Sums]
    """From weighted links to sums that add up over blocks. A Gaussian's may get other links for what is `hidden`."""
    peak: Any = None  # a Gaussian cell's score at its own mean, without blur


@dataclass(frozen=True)
class Observer(ABC):
    """`precise` asks for arithmetic that is slower but cannot cancel."""

    family: Family
    precise: bool = False

    @property
    def coupled(self) -> int:
        """How many leading columns depend on one another, so that a gap among them needs a solve."""
        return 0

    def footprint(self, gaps: int | None = None) -> tuple[int, int]:
        """About how many numbers a pass holds for a row (with these coupled gaps): in all, and for each cell."""
        return self.family.dimension + self.family.width, 2

    def prepare(self, cells: Cells) -> Cells:
        """The same cells, holding what every block of rows will need."""
        return self.family.prepare(cells)

    @abstractmethod
    def observe(self, rows: Rows, cells: Cells, offset: Array, blur: Blur | None) -> Observation:
        """Score rows under prepared cells, marginalising gaps. Without blur, scores are normalised log-densities."""

    @abstractmethod
    def estimate(self, sums: Sums, mass: Array, cells: Cells, blur: Blur) -> Cells:
        """The mean in η of the blurred rows, of total weight `mass`, that each of `cells` collected."""

    @abstractmethod
    def fill(self, rows: Rows, cells: Cells, posterior: Array) -> Array:
        """Each column's conditional mean, or its mode if it is a category. Valid where rows are NaN."""

    @abstractmethod
    def lessened(self, blur: Blur, shares: Array) -> Blur:
        """These `(fits, columns)` shares of the blur."""

    def faded(self, blur: Blur, share: float) -> Blur:
        """This share of a discrete "auto" blur. A Gaussian's is too slight to keep a fit from the maximum."""
        return blur

    def cancellation(self, cells: Cells) -> np.ndarray | float:
        """By what factor the arithmetic magnifies rounding errors at each fit's cells."""
        return 1.0

    def collapsed(self, cells: Cells, blur: Blur, varying: np.ndarray) -> np.ndarray | bool:
        """Which cells owe over half of their variance to the blur, in some direction among the `varying` columns."""
        return False

    @abstractmethod
    def embed(self, values: Array) -> Array:
        """Rows as `(fits, features, rows)` points for k-means, NaN where missing."""

    @abstractmethod
    def locate(self, cells: Cells) -> Array:
        """The cells' means in the space of `embed`, features last."""

    @abstractmethod
    def begin(self, rows: Rows, links: Array, blur: Array, soften: bool) -> tuple[Cells, Blur]:
        """Cells of independent columns for `(fits, starts, cells, rows)` weighted links, and one blur for all starts.

        A NaN `blur` is "auto". `soften` lets the links be spread, if hard ones would lock the fit in.
        """


def blur_floor(array: Array) -> float:
    """The share of blur kept even at blur 0, so that a collapsed cell stays inside its family."""
    return 1e-12 if array.dtype == np.float64 else 1e-6


def fill_empty(links: Array) -> Array:
    """Let a cell without children start as all of them together do."""
    return namespace(links).where(links.sum(-1, keepdims=True) > 0, links, links.sum(-2, keepdims=True))
