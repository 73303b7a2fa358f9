"""The links between layers of cells that charge a divergence, and the relocation they ask for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from mdlbench.geometry import trees
from mdlbench.geometry.arrays import Array, ratio
from mdlbench.geometry.centroid import centroid
from mdlbench.geometry.family import Cells, Family, Natural, Pull
from mdlbench.geometry.prior import pairwise
from mdlbench.network.problem import Layer, Plan, State


class Neighbours(NamedTuple):
    """An adjacent layer, and the `(fits, own cells, its cells)` links to it."""

    links: Array
    layer: Layer


class Side(NamedTuple):
    """One side of the relocation of each cell in a layer: a weight, and a cell or its θ."""

    weight: Array
    point: Cells | Natural


class Link(Protocol):
    """One stated cost between a child and a parent. `relocate` never raises the sum of these."""

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        """A starting upper layer, with whatever else the link keeps in it."""

    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        """`(fits, parents, children)` costs, before the parents' weights."""

    def root_costs(self, plan: Plan, state: State) -> Array | float:
        """What each cell of layer 1 pays whatever its parent."""

    def relocate(
        self, plan: Plan, state: State, own: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        """Move a layer's cells. Layer 1 has the mean of its rows below it; the top has nothing above."""


def shares(links: Array) -> Array:
    """Links scaled to sum to 1 along their last axis. Without any, equal shares keep means finite."""
    return ratio(links, links.sum(-1, keepdims=True), 1 / links.shape[-1])


def expectation_side(family: Family, links: Array, cells: Cells) -> Side:
    return Side(links.sum(-1), family.pool(cells, shares(links)))


def natural_side(family: Family, links: Array, cells: Cells) -> Side:
    return Side(links.sum(-1), trees.mix(shares(links), family.natural(cells)))


def _as_one(sides: list[Side], mean: Callable[[Cells, Array], Cells]) -> Side:
    if len(sides) == 1:
        return sides[0]
    weights, points = trees.join([trees.take(side, np.s_[:, :, None]) for side in sides], 2)
    return Side(weights.sum(2), trees.take(mean(points, shares(weights)[:, :, None]), np.s_[:, :, 0]))


def move(family: Family, exact: bool, cells: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
    """Send each cell to the symmetrised centroid of all its sides. One with no pull stays put."""
    if rights:
        right = _as_one(rights, lambda points, parts: trees.mix(parts, points))
    if not lefts:
        return trees.select(right.weight > 0, family.from_natural(right.point), cells)
    weight, point = _as_one(lefts, family.pool)
    point = trees.select(weight > 0, point, cells)
    return centroid(family, Pull(weight, point, *right), cells, exact) if rights else point


@dataclass(frozen=True)
class DivergenceLink:
    """`strength · (forward · D(child‖parent) + reverse · D(parent‖child))`."""

    forward: float
    reverse: float

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        return parents

    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        divergence = plan.family.divergence
        forward = self.forward and self.forward * pairwise(divergence, children.cells, parents.cells)
        reverse = self.reverse and self.reverse * pairwise(divergence, parents.cells, children.cells).mT
        return state.settings.strength[:, :1, None] * (forward + reverse)

    def root_costs(self, plan: Plan, state: State) -> float:
        return 0.0

    def relocate(
        self, plan: Plan, state: State, own: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        lefts, rights = [below] if isinstance(below, Side) else [], []
        # A neighbour pulls from the left if it is the first argument of the divergence.
        for near, as_left, as_right in ((below, self.forward, self.reverse), (above, self.reverse, self.forward)):
            if isinstance(near, Neighbours):
                links = state.settings.strength[:, :1, None] * near.links
                if as_left:
                    lefts.append(expectation_side(plan.family, as_left * links, near.layer.cells))
                if as_right:
                    rights.append(natural_side(plan.family, as_right * links, near.layer.cells))
        return own._replace(cells=move(plan.family, plan.exact, own.cells, lefts, rights))
