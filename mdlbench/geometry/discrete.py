"""What families of independent discrete columns share. A cell is its own η, a flat vector."""

from abc import abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mdlbench.geometry.family import Collect, Family, blur_floor, fill_empty

_LARGEST_AUTO_BLUR = 0.2
_START_SOFTENING = 0.1


@dataclass(frozen=True, kw_only=True)
class Discrete(Family):
    @property
    def owners(self) -> np.ndarray:
        """The column that each entry of η belongs to."""
        return np.arange(self.width)

    @property
    def dimension(self) -> int:
        return self.width

    @abstractmethod
    def column_partitions(self, natural: Array) -> Array:
        """Each column's term of ψ."""

    @abstractmethod
    def blurred(self, statistic: Array, blur: Array) -> Array:
        """An observation, moved a little off the boundary of the family."""

    def statistic(self, row: Array) -> Array:
        return row

    def expectation(self, cell: Array) -> Array:
        return cell

    def log_partition(self, natural: Array) -> Array:
        return jnp.sum(self.column_partitions(natural))

    def negative_entropy(self, expectation: Array) -> Array:
        natural = self.natural(expectation)
        return expectation @ natural - self.log_partition(natural)

    def _features(self, rows: Array, blur: Array) -> tuple[Array, Array]:
        """Blurred t(x) with zeros where missing, and which of its entries are observed."""
        features = jax.vmap(lambda row: self.blurred(self.statistic(row), blur), 1, 1)(rows)
        seen = ~jnp.isnan(rows)[self.owners]
        return jnp.where(seen, features, 0), seen.astype(rows.dtype)

    def observe(self, rows: Array, cells: Array, blur: Array) -> tuple[Array, Collect]:
        features, seen = self._features(rows, blur)
        natural = jax.vmap(self.natural)(cells)
        partitions = jax.vmap(self.column_partitions)(natural)
        if not self.missing:
            return natural @ features - partitions.sum(1, keepdims=True), lambda links: links @ features.T
        scores = natural @ features - partitions @ (~jnp.isnan(rows)).astype(rows.dtype)
        return scores, lambda links: links @ features.T + cells * (links @ (1 - seen).T)

    def estimate(self, statistics: Array, mass: Array, cells: Array, blur: Array) -> Array:
        return jax.vmap(self.from_expectation)(statistics / mass[:, None])

    def log_density(self, rows: Array, cells: Array, dof: Array | None = None) -> Array:
        return self.observe(rows, cells, jnp.zeros((), rows.dtype))[0] + self.log_base(rows)

    def embed(self, rows: Array) -> Array:
        points = jax.vmap(lambda row: self.locate(self.statistic(row)), 1, 1)(rows)
        return jnp.where(jnp.isnan(rows)[self.owners], jnp.nan, points)

    def locate(self, cell: Array) -> Array:
        return cell

    def choose_blur(self, rows: Array, starts: Array, blur: Array) -> Array:
        # "auto" is worth one row, spread over all values, in a cell of average size.
        mass = starts[0].sum(1)
        one_row = jnp.minimum(jnp.sum(mass > 0) / mass.sum(), _LARGEST_AUTO_BLUR)
        return jnp.maximum(jnp.where(jnp.isnan(blur), one_row, blur), blur_floor(rows))

    def initial(self, rows: Array, links: Array, blur: Array, soften: bool) -> Array:
        if soften:  # a probability that starts at zero would stay there
            links = (1 - _START_SOFTENING) * links + _START_SOFTENING * links.mean(0)
        features, seen = self._features(rows, blur)
        links, weights = fill_empty(links), links.sum(0)
        mass, total = links @ seen.T, seen @ weights
        overall = features @ weights / jnp.where(total > 0, total, 1)
        means = jnp.where(mass > 0, links @ features.T / jnp.where(mass > 0, mass, 1), overall)
        return jax.vmap(self.from_expectation)(means)


def interior(values: Array) -> Array:
    """Keep a probability or a rate above zero, where θ is finite."""
    return jnp.maximum(values, jnp.finfo(values.dtype).eps)
