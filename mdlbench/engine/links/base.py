"""What every kind of link supplies."""

from typing import Protocol

from mdlbench.arrays import Array
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State
from mdlbench.families.base.geometry import Side
from mdlbench.model.model import Layer

Links = tuple[Array, ...]  # (fits, parents, children), above each layer but the top


class Link(Protocol):
    """All of a fit that lies above the rows. `mass` is the `(fits, cells)` weight of each cell's rows."""

    def start(self, plan: Plan, state: State, mass: Array, draws: tuple[Array, ...]) -> State:
        """Add the upper layers to a state that has layer 1 alone. Each has its draws for k-means."""

    def resume(self, plan: Plan, state: State, links: Links) -> tuple[Layer, ...]:
        """Give the layers of a `Model` whatever else an iteration needs of them."""

    def link_cells(self, plan: Plan, state: State) -> tuple[Array, Links]:
        """The E-step of the cells: their `(fits,)` cost, and their links."""

    def relocate_layers(self, plan: Plan, state: State, rows: Side, mass: Array, links: Links) -> tuple[Layer, ...]:
        """The M-step of all layers. `rows` is where the rows alone would put layer 1, and how hard they pull."""
