"""A product of families over consecutive groups of columns, which is a family again."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mdlbench.geometry.centroid import Pull
from mdlbench.geometry.family import Collect, Family


@dataclass(frozen=True, kw_only=True)
class Product(Family):
    """Cells, coordinates, blurs and statistics are tuples with an entry for each part."""

    parts: tuple[Family, ...]

    @classmethod
    def of(cls, *parts: Family) -> "Product":
        return cls(
            parts=parts,
            width=sum(part.width for part in parts),
            missing=any(part.missing for part in parts),
            precise=any(part.precise for part in parts),
        )

    def _split(self, rows: Array) -> list[Array]:
        return jnp.split(rows, np.cumsum([part.width for part in self.parts[:-1]], dtype=int))

    def _each(self, method: str, *per_part: Any, **shared: Any) -> tuple:
        groups = zip(self.parts, *per_part, strict=True)
        return tuple(getattr(part, method)(*arguments, **shared) for part, *arguments in groups)

    def _total(self, method: str, *per_part: Any, **shared: Any) -> Array:
        first, *others = self._each(method, *per_part, **shared)
        return sum(others, first)

    @property
    def dimension(self) -> int:
        return sum(part.dimension for part in self.parts)

    def statistic(self, row: Array) -> tuple:
        return self._each("statistic", self._split(row))

    def natural(self, cell: tuple) -> tuple:
        return self._each("natural", cell)

    def expectation(self, cell: tuple) -> tuple:
        return self._each("expectation", cell)

    def from_natural(self, natural: tuple) -> tuple:
        return self._each("from_natural", natural)

    def from_expectation(self, expectation: tuple) -> tuple:
        return self._each("from_expectation", expectation)

    def log_partition(self, natural: tuple) -> Array:
        return self._total("log_partition", natural)

    def negative_entropy(self, expectation: tuple) -> Array:
        return self._total("negative_entropy", expectation)

    def log_metric_determinant(self, cell: tuple) -> Array:
        return self._total("log_metric_determinant", cell)

    def sample(self, key: Array, cell: tuple, dof: Array | None = None) -> Array:
        return jnp.concatenate(self._each("sample", jax.random.split(key, len(self.parts)), cell, dof=dof))

    def divergence(self, first: tuple, second: tuple) -> Array:
        return self._total("divergence", first, second)

    def pool(self, cells: tuple, shares: Array) -> tuple:
        return self._each("pool", cells, shares=shares)

    def centroid(self, pull: Pull, cell: tuple, solver: str) -> tuple:
        sides = zip(pull.left, pull.right, strict=True)
        pulls = [pull._replace(left=left, right=right) for left, right in sides]
        return self._each("centroid", pulls, cell, solver=solver)

    @property
    def row_footprint(self) -> tuple[int, int]:
        shared, per_cell = zip(*(part.row_footprint for part in self.parts), strict=True)
        return sum(shared), sum(per_cell)

    def without_gaps(self) -> "Product":
        return Product.of(*(part.without_gaps() for part in self.parts))

    def log_base(self, rows: Array) -> Array:
        return self._total("log_base", self._split(rows))

    def observe(self, rows: Array, cells: tuple, blur: tuple) -> tuple[Array, Collect]:
        scores, collectors = zip(*self._each("observe", self._split(rows), cells, blur), strict=True)
        return sum(scores[1:], scores[0]), lambda links: tuple(collect(links) for collect in collectors)

    def estimate(self, statistics: tuple, mass: Array, cells: tuple, blur: tuple) -> tuple:
        return self._each("estimate", statistics, [mass] * len(self.parts), cells, blur)

    def log_density(self, rows: Array, cells: tuple, dof: Array | None = None) -> Array:
        return self._total("log_density", self._split(rows), cells, dof=dof)

    def predict_columns(self, rows: Array, cells: tuple, posterior: Array) -> Array:
        return jnp.concatenate(self._each("predict_columns", self._split(rows), cells, posterior=posterior))

    def cancellation(self, cells: tuple) -> Array:
        return jnp.max(jnp.array(self._each("cancellation", cells)))

    def embed(self, rows: Array) -> Array:
        return jnp.concatenate(self._each("embed", self._split(rows)))

    def locate(self, cell: tuple) -> Array:
        return jnp.concatenate(self._each("locate", cell))

    def choose_blur(self, rows: Array, starts: Array, blur: Array) -> tuple:
        return self._each("choose_blur", self._split(rows), starts=starts, blur=blur)

    def initial(self, rows: Array, links: Array, blur: tuple, soften: bool) -> tuple:
        return self._each("initial", self._split(rows), [links] * len(self.parts), blur, soften=soften)

    def widen(self, cells: tuple, others: tuple) -> tuple:
        return self._each("widen", cells, others)
