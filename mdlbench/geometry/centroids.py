"""Relocating cells to the symmetrised centroid of whatever pulls on them, in any family."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, namespace, shares, trees
from mdlbench.families.base.geometry import Cells, Expectation, Geometry, Pull, Side, combine_sides
from mdlbench.families.base.product import Product

# The natural gradient has a bold driver: a step that helps makes the next one longer, and one that does not is undone.
_GROWTH = 1.2
_CUT = 0.3
_MOST_STEPS = 1000

_MOST_MOVES = 10_000
_SETTLED = 1e-22  # the symmetrised divergence of a move that has converged


class _Descent(NamedTuple):
    cells: Cells
    cost: Array
    rate: Array
    going: Array
    steps: int


def centroid_cost(family: Geometry, pull: Pull, cells: Cells) -> Array:
    from_left = family.divergence(pull.left, cells)
    to_right = family.divergence(cells, family.from_natural(pull.right))
    return pull.left_weight * from_left + pull.right_weight * to_right


def natural_gradient(family: Geometry, pull: Pull, cells: Cells) -> Expectation:
    """`wL (η − ηL) + wR g(θ)(θ − θR)`: the gradient in η, times the inverse of the metric there."""
    left = trees.subtract(family.expectation(cells), family.expectation(pull.left))
    right = family.metric_product(cells, trees.subtract(family.natural(cells), pull.right))
    return trees.total(trees.scale(pull.left_weight, left), trees.scale(pull.right_weight, right))


def _descend(family: Geometry, pull: Pull, cells: Cells) -> Cells:
    """Start from the cheaper of `cells` and `pull.left`, and step until the cost changes by rounding error only."""
    cost_here = centroid_cost(family, pull, cells)
    cost_at_left = centroid_cost(family, pull, pull.left)
    xp = namespace(cost_here)
    weight = pull.left_weight + pull.right_weight
    weight = xp.where(weight > 0, weight, 1)
    resolution = 64 * xp.finfo(cost_here.dtype).eps

    def step(state: _Descent) -> _Descent:
        change = trees.scale(state.rate, natural_gradient(family, pull, state.cells))
        trial = family.prepare(family.from_expectation(trees.subtract(family.expectation(state.cells), change)))
        cost = centroid_cost(family, pull, trial)
        # A step out of the family costs NaN, and is undone like any other that does not help.
        helps = (cost < state.cost) & state.going
        kept = trees.select(helps, (trial, cost, state.rate * _GROWTH), (state.cells, state.cost, state.rate * _CUT))
        is_flat = xp.abs(cost - state.cost) <= resolution * (weight + xp.abs(state.cost))
        going = state.going & ~is_flat & (state.rate * weight >= resolution)
        return _Descent(*kept, going, state.steps + 1)

    cells, cost = trees.select(cost_at_left < cost_here, (pull.left, cost_at_left), (cells, cost_here))
    cells = family.prepare(family.with_row_parameters(cells, None))
    start = _Descent(cells, cost, 1 / weight, xp.ones(cost.shape, dtype=bool), 0)
    return kernels(cost).while_loop(lambda state: state.going.any() & (state.steps < _MOST_STEPS), step, start).cells


def centroid(family: Geometry, pull: Pull, cells: Cells, exact: bool = True) -> Cells:
    """Move cells towards the symmetrised centroid, never raising their cost. `exact` allows a closed form."""
    if isinstance(family, Product):
        return tuple(
            centroid(part, pull._replace(left=left, right=right), part_cells, exact)
            for part, left, right, part_cells in zip(family.parts, pull.left, pull.right, cells, strict=True)
        )
    moved = family.exact_centroid(pull, cells) if exact else None
    return _descend(family, pull, cells) if moved is None else moved


def expectation_side(family: Geometry, links: Array, neighbours: Cells) -> Side:
    """The left side that some neighbours make, for `(fits, moving cells, neighbours)` links: their average in η."""
    return Side(links.sum(-1), family.pool(neighbours, shares(links)))


def natural_side(family: Geometry, links: Array, neighbours: Cells) -> Side:
    """The right side that some neighbours make, for `(fits, moving cells, neighbours)` links: their average in θ."""
    return Side(links.sum(-1), trees.mix(shares(links), family.natural(neighbours)))


def move(family: Geometry, exact: bool, cells: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
    """Send each cell towards the symmetrised centroid of all its sides. One that nothing pulls stays put."""
    if rights:
        right = combine_sides(rights, lambda points, shares: trees.mix(shares, points))
    if not lefts:
        return trees.select(right.weight > 0, family.from_natural(right.point), cells)
    left = combine_sides(lefts, family.pool)
    left_point = trees.select(left.weight > 0, left.point, cells)
    if not rights:
        return left_point
    return centroid(family, Pull(left.weight, left_point, right.weight, right.point), cells, exact)


def converged_move(family: Geometry, cells: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
    """`move` NumPy arrays until they go no further. A fit makes one `move` in each iteration instead."""
    with np.errstate(all="ignore"):
        for _ in range(_MOST_MOVES):
            before = cells
            cells = move(family, True, cells, lefts, rights)
            # The product of the two changes is the symmetrised divergence, in a form that does not cancel.
            natural_change = trees.subtract(family.natural(cells), family.natural(before))
            expectation_change = trees.subtract(family.expectation(cells), family.expectation(before))
            if not np.max(family.inner(natural_change, expectation_change)) > _SETTLED:
                break
    return cells
