"""The prior that reference cells induce over a family, its code length, and the gain of a stop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, namespace, trees
from mdlbench.families.base.geometry import Cells, Geometry


class CodeLength(NamedTuple):
    """The four parts, in nats, of the code for one cell."""

    novelty: Array
    normaliser: float
    volume: Array
    precision: float

    @property
    def total(self) -> Array:
        return self.novelty + self.normaliser + self.volume + self.precision


def pairwise_divergences(divergence: Callable[[Cells, Cells], Array], firsts: Cells, seconds: Cells) -> Array:
    """`(fits, seconds, firsts)`: the divergence of each of the first cells from each of the second."""
    return divergence(trees.take(firsts, np.s_[:, None]), trees.take(seconds, np.s_[:, :, None]))


def novelty(family: Geometry, cells: Cells, references: Cells, weights: Array) -> Array:
    """`−ln Σ α_j exp(−D(cell‖reference_j))`, the only part of the code length that learning lowers.

    All arrays begin with an axis of fits and one of cells.
    """
    xp = namespace(weights)
    scores = xp.log(weights)[..., None] - pairwise_divergences(family.divergence, cells, references)
    return -scores.max(1) - xp.log(xp.exp(scores - scores.max(1, keepdims=True)).sum(1))


def _log_normaliser(family: Geometry) -> float:
    # The prior is proper only on a compact region, so its constant is that of a Laplace approximation.
    return family.dimension * math.log(2 * math.pi) / 2


def log_prior(family: Geometry, cells: Cells, references: Cells, weights: Array) -> Array:
    """The induced log-density, against the Riemannian volume of the family."""
    return -novelty(family, cells, references, weights) - _log_normaliser(family)


def code_length(family: Geometry, cells: Cells, references: Cells, weights: Array, step: float) -> CodeLength:
    """The code for each cell when each coordinate of η is rounded to a grid of this step, δ."""
    return CodeLength(
        novelty(family, cells, references, weights),
        _log_normaliser(family),
        family.log_metric_determinant(cells) / 2,
        -family.dimension * math.log(step),
    )


def gain(family: Geometry, source: Cells, stop: Cells, target: Cells) -> Array:
    """By how much `D(source‖stop) + D(stop‖target)` is shorter than `D(source‖target)`."""
    return family.inner(
        trees.subtract(family.natural(target), family.natural(stop)),
        trees.subtract(family.expectation(stop), family.expectation(source)),
    )
