"""The links that charge a Kullback-Leibler divergence between a cell and its parent."""

from dataclasses import dataclass

from mdlbench.arrays import Array, trees
from mdlbench.engine.links.centroid import CentroidLink, Neighbours, move_first_layer
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State
from mdlbench.families.base.family import Family
from mdlbench.families.base.geometry import Cells, Side
from mdlbench.geometry.centroids import expectation_side, move, natural_side
from mdlbench.geometry.prior import pairwise_divergences
from mdlbench.model.model import Layer


@dataclass(frozen=True)
class DivergenceLink(CentroidLink):
    """`strength · (forward · D(child‖parent) + reverse · D(parent‖child))`, summed over the parts of the family."""

    forward: float
    reverse: float

    def _divergences(self, family: Family, children: Cells, parents: Cells) -> Array:
        """`(fits, parents, children)`."""
        terms = []
        if self.forward:
            terms.append(self.forward * pairwise_divergences(family.divergence, children, parents))
        if self.reverse:
            terms.append(self.reverse * pairwise_divergences(family.divergence, parents, children).mT)
        return trees.total(*terms)

    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        parts = zip(plan.family.parts, children.cells, parents.cells, strict=True)
        costs = (family.link_cost(self._divergences(family, below, above)) for family, below, above in parts)
        return state.settings.strength[:, :1, None] * trees.total(*costs)

    def relocate(
        self, plan: Plan, state: State, layer: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        moved = (self._relocate_part(plan, state, part, layer, below, above) for part in range(len(layer.cells)))
        return layer._replace(cells=tuple(moved))

    def _relocate_part(
        self, plan: Plan, state: State, part: int, layer: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Cells:
        family, cells = plan.family.parts[part], layer.cells[part]
        lefts, rights = [], []

        def add_pull(neighbours: Neighbours, are_parents: bool) -> None:
            """Neighbours pull from the left where they are the divergence's first argument, and else from the right."""
            others = neighbours.layer.cells[part]
            pulls = state.settings.strength[:, :1, None] * neighbours.links
            if not family.has_linear_link_cost:  # a concave cost lies below its tangent, which is lowered instead
                if are_parents:
                    pulls = pulls * family.link_slope(self._divergences(family, cells, others).mT)
                else:
                    pulls = pulls * family.link_slope(self._divergences(family, others, cells))
            as_left, as_right = (self.reverse, self.forward) if are_parents else (self.forward, self.reverse)
            if as_left:
                lefts.append(expectation_side(family, as_left * pulls, others))
            if as_right:
                rights.append(natural_side(family, as_right * pulls, others))

        if isinstance(below, Side):
            lefts.append(Side(below.weight, below.point[part]))
        else:
            add_pull(below, are_parents=False)
        if above is not None:
            add_pull(above, are_parents=True)
        if isinstance(below, Side):
            return move_first_layer(plan, family, cells, state.blur[part], lefts, rights)
        return move(family, plan.exact, cells, lefts, rights)
