"""The symmetrised centroid of any family, by natural gradient with a bold driver, and the sides that pull on it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, namespace, shares, trees
from mdlbench.geometry.family import Cells, Expectation, Family, Natural, Pull
from mdlbench.geometry.product import Product

_GROWTH, _CUT, _MOST_STEPS = 1.2, 0.3, 1000
_MOST_MOVES, _SETTLED = 10_000, 1e-22


class Side(NamedTuple):
    """One side of the relocation of each cell in a layer: a weight, and a cell or its θ."""

    weight: Array
    point: Cells | Natural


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


def expectation_side(family: Family, links: Array, cells: Cells) -> Side:
    return Side(links.sum(-1), family.pool(cells, shares(links)))


def natural_side(family: Family, links: Array, cells: Cells) -> Side:
    return Side(links.sum(-1), trees.mix(shares(links), family.natural(cells)))


def as_one(sides: list[Side], mean: Callable[[Cells, Array], Cells]) -> Side:
    if len(sides) == 1:
        return sides[0]
    weights, points = trees.join([trees.take(side, np.s_[:, :, None]) for side in sides], 2)
    return Side(weights.sum(2), trees.take(mean(points, shares(weights)[:, :, None]), np.s_[:, :, 0]))


def move(family: Family, exact: bool, cells: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
    """Send each cell to the symmetrised centroid of all its sides. One with no pull stays put."""
    if rights:
        right = as_one(rights, lambda points, parts: trees.mix(parts, points))
    if not lefts:
        return trees.select(right.weight > 0, family.from_natural(right.point), cells)
    weight, point = as_one(lefts, family.pool)
    point = trees.select(weight > 0, point, cells)
    return centroid(family, Pull(weight, point, *right), cells, exact) if rights else point


def converged_move(family: Family, cells: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
    """`move` for NumPy arrays, until it goes no further. A fit takes one closed-form step in each iteration instead."""
    with np.errstate(all="ignore"):
        for _ in range(_MOST_MOVES):
            last, cells = cells, move(family, True, cells, lefts, rights)
            # The symmetrised divergence, in a form that does not cancel.
            steps = (trees.subtract(of(cells), of(last)) for of in (family.natural, family.expectation))
            if not np.max(family.inner(*steps)) > _SETTLED:
                break
    return cells
