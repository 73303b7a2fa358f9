"""What every kind of link supplies."""

from typing import NamedTuple, Protocol

from mdlbench.arrays import Array
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State
from mdlbench.families.base.family import Blur, Family
from mdlbench.families.base.geometry import Cells, Side
from mdlbench.geometry.centroids import move
from mdlbench.model.model import Layer


class Neighbours(NamedTuple):
    """The layer below or above one that is being relocated."""

    links: Array  # (fits, cells that move, cells of `layer`)
    layer: Layer


class Link(Protocol):
    """One stated cost between a child and a parent. `relocate` never raises the sum of these costs."""

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        """Add whatever else this link keeps in a starting upper layer."""

    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        """`(fits, parents, children)` costs, without the parents' weights."""

    def root_costs(self, plan: Plan, state: State) -> Array | float:
        """`(fits, cells)`: what each cell of layer 1 pays whatever its parent."""

    def relocate(
        self, plan: Plan, state: State, layer: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        """Move a layer's cells. Below layer 1 is the side that its rows make, and above the top there is nothing."""


def move_first_layer(
    plan: Plan, family: Family, cells: Cells, blur: Blur, lefts: list[Side], rights: list[Side]
) -> Cells:
    """`move` one part of layer 1, whose cells may have parameters in common. The first left side is its rows."""
    moved = family.relocate_shared(cells, blur, lefts, rights)
    return move(family, plan.exact, cells, lefts, rights) if moved is None else moved
