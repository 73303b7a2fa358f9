"""What a fitted layer says about rows, and the description length of a fitted network."""

import math
from collections.abc import Sequence
from itertools import pairwise as consecutive

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.geometry.family import Cells, Family
from mdlbench.geometry.prior import novelty
from mdlbench.network.assignment import assign
from mdlbench.network.blocks import SMALLEST_BLOCK
from mdlbench.network.compiling import compiled
from mdlbench.network.problem import Layer


def joint_scores(family: Family, rows: Array, weights: Array, cells: Cells, dof: Array | None = None) -> Array:
    """The `(cells, rows)` log of each cell's weight times its density, without blur."""
    return family.log_density(rows, cells, dof) + jnp.log(weights)[:, None]


@compiled("family", "query", heavy=lambda family, query, rows, *_: rows.shape[1] > SMALLEST_BLOCK)
def ask(family: Family, query: str, rows: Array, weights: Array, cells: Cells, dof: Array | None) -> Array:
    """The rows' "log_density", their "posterior" over cells, or their columns "filled"; rows last."""
    posterior, cost = assign(joint_scores(family, rows, weights, cells, dof), None)
    if query == "log_density":
        return -cost
    return posterior if query == "posterior" else family.predict_columns(rows, cells, posterior)


@compiled("family")
def draw(family: Family, seed: Array, chosen: Array, cells: Cells, dof: Array | None) -> Array:
    """A row from each chosen cell, as `(rows, columns)`."""
    keys = jax.random.split(jax.random.key(seed), len(chosen))
    return jax.lax.map(
        lambda pick: family.sample(pick[0], *trees.take((cells, dof), pick[1])), (keys, chosen), batch_size=64
    )


@compiled("family")
def cancellation(family: Family, cells: Cells) -> Array:
    return family.cancellation(cells)


def cell_novelty(family: Family, layers: Sequence[Layer]) -> Array:
    """The paper's cost E without its ground term."""
    total = jnp.zeros(())
    for children, parents in consecutive(layers):
        each = jax.vmap(novelty, (None, 0, None, None))(family, children.cells, parents.cells, parents.weights)
        total += each.sum()
    return total


def precision_cost(family: Family, widths: Sequence[int], rows: float) -> float:
    """`(dim S / 2) Σ n_l ln n_{l−1}`: what MDL charges for writing the cells down."""
    return family.dimension / 2 * sum(width * math.log(below) for below, width in consecutive([rows, *widths]))


def bic_penalty(family: Family, cells: int, rows: float) -> float:
    return (cells * (family.dimension + 1) - 1) * math.log(rows)
