"""The symmetrised centroid of any family, by natural gradient with a bold driver."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees

if TYPE_CHECKING:
    from mdlbench.geometry.family import Family

_GROWTH, _CUT = 1.2, 0.3


class Pull(NamedTuple):
    """The problem `min wL·D(left‖cell) + wR·D(cell‖right)`: `left` is a cell, `right` is given in θ."""

    left_weight: Array
    left: Any
    right_weight: Array
    right: Any


class _Descent(NamedTuple):
    cell: Any
    cost: Array
    rate: Array
    steps: Array
    settled: Array


def centroid_cost(family: "Family", pull: Pull, cell: Any) -> Array:
    leftward = family.divergence(pull.left, cell)
    rightward = family.divergence(cell, family.from_natural(pull.right))
    return pull.left_weight * leftward + pull.right_weight * rightward


def natural_gradient(family: "Family", pull: Pull, cell: Any) -> Any:
    """`wL (η − ηL) + wR g(θ)(θ − θR)`: the gradient in η, times the inverse of the metric there."""
    theta = family.natural(cell)
    return jax.tree.map(
        lambda left, right: pull.left_weight * left + pull.right_weight * right,
        trees.subtract(family.expectation(cell), family.expectation(pull.left)),
        family.metric_product(theta, trees.subtract(theta, pull.right)),
    )


def descend(family: "Family", pull: Pull, cell: Any, max_steps: int = 1000) -> Any:
    """Step until the cost changes by rounding error only, from the cheaper of `cell` and `pull.left`."""
    total = pull.left_weight + pull.right_weight
    total = jnp.where(total > 0, total, 1)
    resolution = 64 * jnp.finfo(total.dtype).eps

    def step(state: _Descent) -> _Descent:
        gradient = natural_gradient(family, pull, state.cell)
        moved = jax.tree.map(lambda eta, g: eta - state.rate * g, family.expectation(state.cell), gradient)
        trial = family.from_expectation(moved)
        cost = centroid_cost(family, pull, trial)
        # A step out of the family costs NaN, and is undone like any other that does not help.
        better = cost < state.cost
        flat = jnp.abs(cost - state.cost) <= resolution * (total + jnp.abs(state.cost))
        return _Descent(
            trees.select(better, trial, state.cell),
            jnp.where(better, cost, state.cost),
            state.rate * jnp.where(better, _GROWTH, _CUT),
            state.steps + 1,
            flat | (state.rate * total < resolution),
        )

    here, there = centroid_cost(family, pull, cell), centroid_cost(family, pull, pull.left)
    cell, cost = trees.select(there < here, (pull.left, there), (cell, here))
    start = _Descent(cell, cost, 1 / total, jnp.array(0), jnp.array(False))
    return jax.lax.while_loop(lambda state: ~state.settled & (state.steps < max_steps), step, start).cell
