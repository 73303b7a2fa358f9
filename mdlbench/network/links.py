"""The links between layers of cells that charge a divergence, and the relocation they ask for."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast

from mdlbench.geometry import trees
from mdlbench.geometry.arrays import Array, namespace
from mdlbench.geometry.centroids import Side, as_one, expectation_side, move, natural_side
from mdlbench.geometry.family import Cells, Pull
from mdlbench.geometry.gaussian import Gaussian, Normal
from mdlbench.geometry.ordinal import Ordinal
from mdlbench.geometry.prior import pairwise
from mdlbench.network.problem import Layer, Plan, State

_LEAST_MASS = 1e-6  # holds a tied cell that has neither rows nor parents in its place


class Neighbours(NamedTuple):
    """An adjacent layer, and the `(fits, own cells, its cells)` links to it."""

    links: Array
    layer: Layer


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


def seen_from_above(plan: Plan, state: State, first: Layer) -> Layer:
    """Tied cells show their parents a fixed covariance, the start's, so that links can move their means alone."""
    if not plan.family.tied:
        return first
    (normal, *others), gaussian = first.cells, cast(Gaussian, plan.family.parts[0])
    fixed = gaussian.from_variances(state.blur[0].spread[:, None])
    shown = Normal(normal.mean, namespace(fixed).broadcast_to(fixed, normal.covariance.shape))
    return first._replace(cells=(gaussian.prepare(shown), *others))


def _move_tied(gaussian: Gaussian, spread: Array, cells: Normal, lefts: list[Side], rights: list[Side]) -> Normal:
    """The exact means for the present covariance, then the rows' scatter about them."""
    (mass, rows), *reverse = lefts
    fixed = gaussian.from_variances(1 / spread[:, None])
    pulls = [(weight, (gaussian.apply(fixed, parent.mean), -fixed / 2)) for weight, parent in reverse]
    if pulls := [trees.scale(weight, natural) for weight, natural in (*pulls, *rights)]:
        linear, quadratic = cast(tuple[Array, Array], trees.total(*pulls))
        stiffness = trees.scale(namespace(mass).maximum(mass, _LEAST_MASS), gaussian.inverse(cells)[0]) - 2 * quadratic
        shift = gaussian.apply(gaussian.invert(stiffness)[0], linear + 2 * gaussian.apply(quadratic, rows.mean))
        rows = Normal(rows.mean + shift, rows.covariance + gaussian.outer(shift, shift))
    return gaussian.share(rows, mass)


def move_first_part(plan: Plan, state: State, part: int, cells: tuple, lefts: list[Side], rights: list[Side]) -> Cells:
    """`move` for one part of layer 1, whose cells may have parameters in common. The rows are the first left side."""
    family, own = plan.family.parts[part], cells[part]
    lefts, rights = ([Side(weight, point[part]) for weight, point in sides] for sides in (lefts, rights))
    if isinstance(family, Gaussian) and family.tied:
        return _move_tied(family, state.blur[0].spread, own, lefts, rights)
    if isinstance(family, Ordinal):
        (right,) = rights or [Side(0 * lefts[0].weight, 0 * own)]
        return family.tilt(Pull(*as_one(lefts, family.pool), *right), own)
    return move(family, plan.exact, own, lefts, rights)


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
        if isinstance(below, Side):
            parts = range(len(own.cells))
            return own._replace(cells=tuple(move_first_part(plan, state, i, own.cells, lefts, rights) for i in parts))
        return own._replace(cells=move(plan.family, plan.exact, own.cells, lefts, rights))
