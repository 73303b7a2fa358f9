"""A product of families over consecutive groups of columns, which is a family again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, repeat
from typing import Any

import numpy as np

from mdlbench.arrays import Array, namespace, trees
from mdlbench.geometry.family import Family
from mdlbench.geometry.gaussian import Gaussian
from mdlbench.geometry.observer import Observation, Observer, Rows


def _each(parts: Sequence, method: str, *per_part: Any, **shared: Any) -> tuple:
    return tuple(getattr(part, method)(*own, **shared) for part, *own in zip(parts, *per_part, strict=False))


@dataclass(frozen=True, kw_only=True)
class Product(Family):
    """Cells and coordinates are tuples with an entry for each part. A Gaussian part comes first."""

    parts: tuple[Family, ...]

    @classmethod
    def of(cls, *parts: Family) -> "Product":
        return cls(parts=parts, width=sum(part.width for part in parts))

    @property
    def dimension(self) -> int:
        return sum(part.dimension for part in self.parts)

    @property
    def shared_dimension(self) -> int:
        return sum(part.shared_dimension for part in self.parts)

    @property
    def tied(self) -> bool:
        """Whether the cells of layer 1 share one covariance."""
        return isinstance(self.parts[0], Gaussian) and self.parts[0].tied

    def natural(self, cells: tuple) -> tuple:
        return _each(self.parts, "natural", cells)

    def expectation(self, cells: tuple) -> tuple:
        return _each(self.parts, "expectation", cells)

    def from_natural(self, natural: tuple) -> tuple:
        return _each(self.parts, "from_natural", natural)

    def from_expectation(self, expectation: tuple) -> tuple:
        return _each(self.parts, "from_expectation", expectation)

    def inner(self, natural: tuple, expectation: tuple) -> Array:
        return trees.total(*_each(self.parts, "inner", natural, expectation))

    def log_partition(self, natural: tuple) -> Array:
        return trees.total(*_each(self.parts, "log_partition", natural))

    def negative_entropy(self, expectation: tuple) -> Array:
        return trees.total(*_each(self.parts, "negative_entropy", expectation))

    def metric_product(self, cells: tuple, vector: tuple) -> tuple:
        return _each(self.parts, "metric_product", cells, vector)

    def log_metric_determinant(self, cells: tuple) -> Array:
        return trees.total(*_each(self.parts, "log_metric_determinant", cells))

    def sample(self, random: np.random.Generator, cell: tuple, count: int) -> np.ndarray:
        return np.hstack(_each(self.parts, "sample", repeat(random), cell, count=count))

    def prepare(self, cells: tuple) -> tuple:
        return _each(self.parts, "prepare", cells)

    def bare(self, cells: tuple) -> tuple:
        return _each(self.parts, "bare", cells)

    def divergence(self, first: tuple, second: tuple) -> Array:
        return trees.total(*_each(self.parts, "divergence", first, second))

    def pool(self, cells: tuple, shares: Array) -> tuple:
        return _each(self.parts, "pool", cells, shares=shares)


@dataclass(frozen=True)
class ProductObserver(Observer):
    """Blurs and sums are tuples too. Every network has this observer, even with one part."""

    family: Product
    parts: tuple[Observer, ...] = ()

    @classmethod
    def of(cls, *parts: Observer, precise: bool = False) -> "ProductObserver":
        parts = tuple(type(part)(part.family, precise) for part in parts)
        return cls(Product.of(*(part.family for part in parts)), precise, parts)

    def split(self, rows: Rows) -> list[Rows]:
        edges = pairwise(accumulate((part.width for part in self.family.parts), initial=0))
        return [Rows(rows.values[..., first:end, :], rows.gaps) for first, end in edges]

    @property
    def coupled(self) -> int:
        return self.parts[0].coupled

    def footprint(self, gaps: int | None = None) -> tuple[int, int]:
        shared, per_cell = zip(*_each(self.parts, "footprint", gaps=gaps), strict=True)
        return sum(shared), sum(per_cell)

    def prepare(self, cells: tuple) -> tuple:
        return _each(self.parts, "prepare", cells)

    def observe_parts(self, rows: Rows, cells: tuple, offset: Array, blur: tuple | None) -> tuple[Observation, ...]:
        offsets = [offset, *[namespace(offset).zeros_like(offset)] * (len(cells) - 1)]
        return _each(self.parts, "observe", self.split(rows), cells, offsets, blur or repeat(None))

    def observe(self, rows: Rows, cells: tuple, offset: Array, blur: tuple | None) -> Observation:
        seen = self.observe_parts(rows, cells, offset, blur)
        scores = trees.total(*(part.scores for part in seen))
        return Observation(scores, lambda links: tuple(part.collect(links) for part in seen))

    def estimate(self, sums: tuple, mass: Array, cells: tuple, blur: tuple) -> tuple:
        return _each(self.parts, "estimate", sums, repeat(mass), cells, blur)

    def fill(self, rows: Rows, cells: tuple, posterior: Array) -> Array:
        return trees.join(list(_each(self.parts, "fill", self.split(rows), cells, posterior=posterior)), -2)

    def lessened(self, blur: tuple, shares: Array) -> tuple:
        return _each(
            self.parts, "lessened", blur, (part.values[..., 0] for part in self.split(Rows(shares[..., None])))
        )

    def faded(self, blur: tuple, share: float) -> tuple:
        return _each(self.parts, "faded", blur, share=share)

    def cancellation(self, cells: tuple) -> np.ndarray | float:
        return self.parts[0].cancellation(cells[0])

    def embed(self, values: Array) -> Array:
        return trees.join(list(_each(self.parts, "embed", (part.values for part in self.split(Rows(values))))), -2)

    def locate(self, cells: tuple) -> Array:
        return trees.join(list(_each(self.parts, "locate", cells)), -1)

    def begin(self, rows: Rows, links: Array, blur: Array, soften: bool) -> tuple[tuple, tuple]:
        begun = _each(self.parts, "begin", self.split(rows), links=links, blur=blur, soften=soften)
        return tuple(cells for cells, _ in begun), tuple(blur for _, blur in begun)
