"""The links between layers of cells that charge a divergence, and the relocation they ask for."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.geometry.centroid import Pull
from mdlbench.geometry.family import Blur, Cells, Family, Natural
from mdlbench.network.problem import Layer, Numbers, Plan, Settings


class Neighbours(NamedTuple):
    """An adjacent layer, and the `(own cells, its cells)` links to it."""

    links: Array
    layer: Layer


class Side(NamedTuple):
    """One side of the relocation of each cell in a layer: a weight, and a cell or its θ."""

    weight: Numbers
    point: Cells | Natural


class Link(Protocol):
    """One stated cost between a child and a parent. `relocate` never raises the sum of these."""

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        """A starting upper layer, with whatever else the link keeps in it."""

    def costs(self, plan: Plan, settings: Settings, children: Layer, parents: Layer) -> Array:
        """`(parents, children)` costs, before the parents' weights."""

    def root_costs(self, plan: Plan, settings: Settings, blur: Blur, first: Layer) -> Array | float:
        """What each cell of layer 1 pays whatever its parent."""

    def relocate(
        self,
        plan: Plan,
        settings: Settings,
        blur: Blur,
        layer: Layer,
        below: Side | Neighbours,
        above: Neighbours | None,
    ) -> Layer:
        """Move a layer's cells. Layer 1 has the mean of its rows below it; the top has nothing above."""


def pairwise(family: Family, firsts: Cells, seconds: Cells) -> Array:
    """`D(firsts[i]‖seconds[j])` at `[j, i]`."""
    return jax.vmap(jax.vmap(family.divergence, (0, None)), (None, 0))(firsts, seconds)


def shares(links: Array) -> Array:
    """Links scaled to sum to 1 along their last axis. Without any, equal shares keep means finite."""
    total = links.sum(-1, keepdims=True)
    return jnp.where(total > 0, links / jnp.where(total > 0, total, 1), 1 / links.shape[-1])


def expectation_side(family: Family, links: Array, cells: Cells) -> Side:
    return Side(links.sum(1), jax.vmap(family.pool, (None, 0))(cells, shares(links)))


def natural_side(family: Family, links: Array, cells: Cells) -> Side:
    return Side(links.sum(1), trees.weighted_sum(jax.vmap(family.natural)(cells), shares(links)))


def move(family: Family, solver: str, cells: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
    """Send each cell to the symmetrised centroid of all its sides. One with no pull stays put."""

    def move_one(cell: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
        left, right = Side(jnp.zeros(()), cell), None
        if lefts:
            weights, points = trees.stack(*lefts)
            left = lefts[0] if len(lefts) == 1 else Side(weights.sum(), family.pool(points, shares(weights)))
            left = Side(left.weight, trees.select(left.weight > 0, left.point, cell))
        if not rights:
            return left.point
        weights, points = trees.stack(*rights)
        right = rights[0] if len(rights) == 1 else Side(weights.sum(), trees.weighted_sum(points, shares(weights)))
        if not lefts:
            return trees.select(right.weight > 0, family.from_natural(right.point), cell)
        return family.centroid(Pull(*left, *right), cell, solver)

    return jax.vmap(move_one)(cells, lefts, rights)


@dataclass(frozen=True)
class DivergenceLink:
    """`strength · (forward · D(child‖parent) + reverse · D(parent‖child))`."""

    forward: float
    reverse: float

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        return parents

    def costs(self, plan: Plan, settings: Settings, children: Layer, parents: Layer) -> Array:
        terms = []
        if self.forward:
            terms.append(self.forward * pairwise(plan.family, children.cells, parents.cells))
        if self.reverse:
            terms.append(self.reverse * pairwise(plan.family, parents.cells, children.cells).T)
        return settings.strength[0] * sum(terms)

    def root_costs(self, plan: Plan, settings: Settings, blur: Blur, first: Layer) -> float:
        return 0.0

    def relocate(
        self,
        plan: Plan,
        settings: Settings,
        blur: Blur,
        layer: Layer,
        below: Side | Neighbours,
        above: Neighbours | None,
    ) -> Layer:
        lefts, rights = [below] if isinstance(below, Side) else [], []
        # A neighbour pulls from the left if it is the first argument of the divergence.
        for near, as_left, as_right in (
            (below, self.forward, self.reverse),
            (above, self.reverse, self.forward),
        ):
            if isinstance(near, Neighbours):
                links = settings.strength[0] * near.links
                if as_left:
                    lefts.append(expectation_side(plan.family, as_left * links, near.layer.cells))
                if as_right:
                    rights.append(natural_side(plan.family, as_right * links, near.layer.cells))
        return layer._replace(cells=move(plan.family, plan.solver, layer.cells, lefts, rights))
