"""The links between layers of cells that charge a divergence, and the relocation they ask for."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, cast

from mdlbench.arrays import Array, namespace, trees
from mdlbench.geometry.centroids import Side, as_one, expectation_side, move, natural_side
from mdlbench.geometry.family import Cells, Family, Pull
from mdlbench.geometry.gaussian import Gaussian, Normal
from mdlbench.geometry.ordinal import Ordinal
from mdlbench.geometry.poisson import Poisson
from mdlbench.geometry.prior import pairwise
from mdlbench.network.problem import Layer, Plan, State

_LEAST_MASS = 1e-6  # holds a tied cell that has neither rows nor parents in its place
_KNEE = 10  # nats a column: about what it costs to state a rate outright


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


def move_first_part(plan: Plan, state: State, part: int, own: Cells, lefts: list[Side], rights: list[Side]) -> Cells:
    """`move` for one part of layer 1, whose cells may have parameters in common. The rows are the first left side."""
    family = plan.family.parts[part]
    if isinstance(family, Gaussian) and family.tied:
        return _move_tied(family, state.blur[0].spread, own, lefts, rights)
    if isinstance(family, Ordinal):
        (right,) = rights or [Side(0 * lefts[0].weight, 0 * own)]
        return family.tilt(Pull(*as_one(lefts, family.pool), *right), own)
    return move(family, plan.exact, own, lefts, rights)


def _overdispersed(family: Poisson, divergences: Array) -> tuple[Array, Array]:
    """The cost of a link between counts, and its slope in the divergence.

    A Gaussian parent widens to cover far children, so their cost grows as a logarithm. A Poisson parent cannot, and
    would drag the cells of small counts away from their rows. So beyond a knee its cost grows as the Gaussian's does.
    """
    xp, knee, unit = namespace(divergences), _KNEE * family.width, family.width / 2
    excess = xp.maximum(divergences - knee, 0) / unit
    return xp.minimum(divergences, knee) + unit * xp.log1p(excess), 1 / (1 + excess)


@dataclass(frozen=True)
class DivergenceLink:
    """`strength · (forward · D(child‖parent) + reverse · D(parent‖child))`, summed over the parts of the family."""

    forward: float
    reverse: float

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        return parents

    def _divergences(self, family: Family, children: Cells, parents: Cells) -> Array:
        forward = self.forward and self.forward * pairwise(family.divergence, children, parents)
        reverse = self.reverse and self.reverse * pairwise(family.divergence, parents, children).mT
        return cast(Array, forward + reverse)

    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        costs = []
        for family, *cells in zip(plan.family.parts, children.cells, parents.cells, strict=True):
            divergences = self._divergences(family, *cells)
            costs.append(_overdispersed(family, divergences)[0] if isinstance(family, Poisson) else divergences)
        return state.settings.strength[:, :1, None] * trees.total(*costs)

    def root_costs(self, plan: Plan, state: State) -> float:
        return 0.0

    def _pulls(self, family: Family, links: Array, own: Cells, near: Cells, is_above: bool) -> Array:
        """`(fits, own cells, near cells)`: the links, each times the slope of its cost."""
        if not isinstance(family, Poisson):
            return links
        divergences = self._divergences(family, own, near).mT if is_above else self._divergences(family, near, own)
        return links * _overdispersed(family, divergences)[1]

    def relocate(
        self, plan: Plan, state: State, own: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        def moved(part: int) -> Cells:
            family, cells = plan.family.parts[part], own.cells[part]
            lefts, rights = [Side(below.weight, below.point[part])] if isinstance(below, Side) else [], []
            # A neighbour pulls from the left if it is the first argument of the divergence.
            for near, as_left, as_right in ((below, self.forward, self.reverse), (above, self.reverse, self.forward)):
                if isinstance(near, Neighbours):
                    links, theirs = state.settings.strength[:, :1, None] * near.links, near.layer.cells[part]
                    pulls = self._pulls(family, links, cells, theirs, near is above)
                    if as_left:
                        lefts.append(expectation_side(family, as_left * pulls, theirs))
                    if as_right:
                        rights.append(natural_side(family, as_right * pulls, theirs))
            if isinstance(below, Side):
                return move_first_part(plan, state, part, cells, lefts, rights)
            return move(family, plan.exact, cells, lefts, rights)

        return own._replace(cells=tuple(map(moved, range(len(own.cells)))))
