"""The prior that reference cells induce over a family, its code length, and the gain of a stop."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.geometry.family import Cell, Cells, Family


class CodeLength(NamedTuple):
    """The four parts, in nats, of the code for one cell."""

    novelty: Array
    normaliser: float
    volume: Array
    precision: float

    @property
    def total(self) -> Array:
        return self.novelty + self.normaliser + self.volume + self.precision


def novelty(family: Family, cell: Cell, references: Cells, weights: Array) -> Array:
    """`−ln Σ α_j exp(−D(cell‖reference_j))`, the only part of the code length that learning lowers."""
    divergences = jax.vmap(family.divergence, (None, 0))(cell, references)
    return -jax.nn.logsumexp(jnp.log(weights) - divergences)


def _log_normaliser(family: Family) -> float:
    # The prior is proper only on a compact region, so its constant is that of a Laplace approximation.
    return family.dimension * math.log(2 * math.pi) / 2


def log_prior(family: Family, cell: Cell, references: Cells, weights: Array) -> Array:
    """The induced log-density, against the Riemannian volume of the family."""
    return -novelty(family, cell, references, weights) - _log_normaliser(family)


def code_length(family: Family, cell: Cell, references: Cells, weights: Array, step: float) -> CodeLength:
    """The code for `cell` when each coordinate of η is rounded to a grid of this step, δ."""
    return CodeLength(
        novelty(family, cell, references, weights),
        _log_normaliser(family),
        family.log_metric_determinant(cell) / 2,
        -family.dimension * math.log(step),
    )


def gain(family: Family, source: Cell, stop: Cell, target: Cell) -> Array:
    """By how much `D(source‖stop) + D(stop‖target)` is shorter than `D(source‖target)`."""
    return trees.inner(
        trees.subtract(family.natural(target), family.natural(stop)),
        trees.subtract(family.expectation(stop), family.expectation(source)),
    )
