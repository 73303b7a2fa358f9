"""The symmetrised centroid of any family, by natural gradient with a bold driver."""

from typing import NamedTuple

from mdlbench.geometry import trees
from mdlbench.geometry.arrays import Array, kernels, namespace
from mdlbench.geometry.family import Cells, Expectation, Family, Pull
from mdlbench.geometry.product import Product

_GROWTH, _CUT, _MOST_STEPS = 1.2, 0.3, 1000


class _Descent(NamedTuple):
    cells: Cells
    cost: Array
    rate: Array
    going: Array
    steps: int


def centroid_cost(family: Family, pull: Pull, cells: Cells) -> Array:
    rightward = family.divergence(cells, family.from_natural(pull.right))
    return pull.left_weight * family.divergence(pull.left, cells) + pull.right_weight * rightward


def natural_gradient(family: Family, pull: Pull, cells: Cells) -> Expectation:
    """`wL (η − ηL) + wR g(θ)(θ − θR)`: the gradient in η, times the inverse of the metric there."""
    left = trees.subtract(family.expectation(cells), family.expectation(pull.left))
    right = family.metric_product(cells, trees.subtract(family.natural(cells), pull.right))
    return trees.total(trees.scale(pull.left_weight, left), trees.scale(pull.right_weight, right))


def _descend(family: Family, pull: Pull, cells: Cells) -> Cells:
    """Step until the cost changes by rounding error only, from the cheaper of `cells` and `pull.left`."""
    here, there = centroid_cost(family, pull, cells), centroid_cost(family, pull, pull.left)
    xp, total = namespace(here), pull.left_weight + pull.right_weight
    total, resolution = xp.where(total > 0, total, 1), 64 * xp.finfo(here.dtype).eps

    def step(state: _Descent) -> _Descent:
        move = trees.scale(state.rate, natural_gradient(family, pull, state.cells))
        trial = family.prepare(family.from_expectation(trees.subtract(family.expectation(state.cells), move)))
        cost = centroid_cost(family, pull, trial)
        # A step out of the family costs NaN, and is undone like any other that does not help.
        better = (cost < state.cost) & state.going
        flat = xp.abs(cost - state.cost) <= resolution * (total + xp.abs(state.cost))
        kept = trees.select(better, (trial, cost, state.rate * _GROWTH), (state.cells, state.cost, state.rate * _CUT))
        return _Descent(*kept, state.going & ~flat & (state.rate * total >= resolution), state.steps + 1)

    cells, cost = trees.select(there < here, (pull.left, there), (cells, here))
    start = _Descent(family.prepare(cells), cost, 1 / total, xp.ones(cost.shape, dtype=bool), 0)
    return kernels(here).while_loop(lambda state: state.going.any() & (state.steps < _MOST_STEPS), step, start).cells


def centroid(family: Family, pull: Pull, cells: Cells, exact: bool = True) -> Cells:
    """Move cells towards the symmetrised centroid, never raising their cost. `exact` allows a closed form."""
    if isinstance(family, Product):
        parts = zip(family.parts, pull.left, pull.right, cells, strict=True)
        return tuple(centroid(part, pull._replace(left=a, right=b), own, exact) for part, a, b, own in parts)
    moved = family.exact_centroid(pull, cells) if exact else None
    return _descend(family, pull, cells) if moved is None else moved
