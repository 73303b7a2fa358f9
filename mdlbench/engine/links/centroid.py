"""Links that state a cost between a cell and its parent, and move each cell to the centroid of what pulls on it."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple

from mdlbench.arrays import Array
from mdlbench.engine.assigning import link_to_parents, settle
from mdlbench.engine.kmeans import kmeans
from mdlbench.engine.links.base import Links
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State, in_use
from mdlbench.families.base.family import Blur, Family
from mdlbench.families.base.geometry import Cells, Side
from mdlbench.families.base.rows import fill_empty
from mdlbench.geometry.centroids import expectation_side, move
from mdlbench.model.model import Layer


class Neighbours(NamedTuple):
    """The layer below or above one that is being relocated."""

    links: Array  # (fits, cells that move, cells of `layer`)
    layer: Layer


class CentroidLink(ABC):
    """A subclass writes `costs`, and a `relocate` that never raises their sum."""

    @abstractmethod
    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        """`(fits, parents, children)` costs, without the parents' weights."""

    @abstractmethod
    def relocate(
        self, plan: Plan, state: State, layer: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        """Move a layer's cells. Below layer 1 is the side that its rows make, and above the top there is nothing."""

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        """Add whatever else this link keeps in a starting upper layer."""
        return parents

    def root_costs(self, plan: Plan, state: State) -> Array | float:
        """`(fits, cells)`: what each cell of layer 1 pays whatever its parent."""
        return 0.0

    def start(self, plan: Plan, state: State, mass: Array, draws: tuple[Array, ...]) -> State:
        """Each layer is a k-means of the means of the one below."""
        settings, layers = state.settings, list(state.layers)
        for depth, layer_draws in enumerate(draws, 1):
            children = layers[-1].cells
            means = plan.family.locate(children).mT
            links = kmeans(layer_draws, means, in_use(plan, settings, depth - 1), settings.cells[:, depth])
            layer = Layer(links.sum(-1), expectation_side(plan.family, fill_empty(links), children).point)
            layers.append(settle(plan, settings, depth, self.prepare(plan, layer)))
        return state._replace(layers=tuple(layers))

    def resume(self, plan: Plan, state: State, links: Links) -> tuple[Layer, ...]:
        layers = [state.layers[0]]
        for layer, layer_links in zip(state.layers[1:], links, strict=True):
            layer = self.prepare(plan, layer._replace(cells=plan.family.prepare(layer.cells)))
            if layer.diagonal is not None:  # which a model does not keep, since the children decide it
                moved = self.relocate(plan, state, layer, Neighbours(layer_links, layers[-1]), None)
                layer = layer._replace(diagonal=moved.diagonal)
            layers.append(layer)
        return tuple(layers)

    def link_cells(self, plan: Plan, state: State) -> tuple[Array, Links]:
        cost = (self.root_costs(plan, state) * in_use(plan, state.settings, 0)).sum(-1)
        layers = _seen_by_parents(plan, state, state.layers[0]), *state.layers[1:]
        all_links = []
        for depth, (children, parents) in enumerate(pairwise(layers)):
            links, layer_cost = link_to_parents(plan, state, depth, self.costs(plan, state, children, parents))
            all_links.append(links)
            cost = cost + layer_cost
        return cost, tuple(all_links)

    def relocate_layers(self, plan: Plan, state: State, rows: Side, mass: Array, links: Links) -> tuple[Layer, ...]:
        """From the bottom up. Each layer sees its children where they are now, and its parents as they were."""

        def parents_of(depth: int) -> Neighbours | None:
            return Neighbours(links[depth].mT, state.layers[depth + 1]) if depth < len(links) else None

        first = self.relocate(plan, state, state.layers[0]._replace(weights=mass), rows, parents_of(0))
        first = first._replace(cells=plan.family.with_row_parameters(first.cells, rows.point))
        layers = [settle(plan, state.settings, 0, first)]
        for depth in range(1, len(state.layers)):
            below = _seen_by_parents(plan, state, layers[0]) if depth == 1 else layers[-1]
            children = Neighbours(links[depth - 1], below)
            layer = state.layers[depth]._replace(weights=children.links.sum(-1))
            layer = self.relocate(plan, state, layer, children, parents_of(depth))
            layers.append(settle(plan, state.settings, depth, layer))
        return tuple(layers)


def _seen_by_parents(plan: Plan, state: State, first: Layer) -> Layer:
    return first._replace(cells=plan.family.seen_by_parents(first.cells, state.blur))


def move_first_layer(
    plan: Plan, family: Family, cells: Cells, blur: Blur, lefts: list[Side], rights: list[Side]
) -> Cells:
    """`move` one part of layer 1, whose cells may have parameters in common. The first left side is its rows."""
    moved = family.relocate_shared(cells, blur, lefts, rights)
    return move(family, plan.exact, cells, lefts, rights) if moved is None else moved
