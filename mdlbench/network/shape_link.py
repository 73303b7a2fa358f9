"""The link that ties Gaussian cells by their covariances alone."""

from dataclasses import dataclass
from typing import cast

from mdlbench.arrays import Array, namespace, ratio, trees
from mdlbench.geometry.centroids import Side, expectation_side, move, natural_side
from mdlbench.geometry.gaussian import Gaussian, Normal
from mdlbench.geometry.prior import pairwise
from mdlbench.network.links import Neighbours, move_first_part
from mdlbench.network.problem import Layer, Plan, State

ROOT_STRENGTH = 0.01
# The root is the unit matrix, but no wider than this many times the spread within cells: that would
# swamp clusters that lie thousands of standard deviations apart.
_WIDEST_ROOT = 100


def _gaussian(plan: Plan) -> Gaussian:
    return cast(Gaussian, plan.family.parts[0])


def _centred(covariance: Array) -> Normal:
    return Normal(namespace(covariance).zeros(covariance.shape[:3], dtype=covariance.dtype), covariance)


def _shapes(layer: Layer) -> Normal:
    return _centred(layer.cells[0].covariance)._replace(inverse=layer.cells[0].inverse)


def _root(plan: Plan, state: State) -> Array:
    spread = state.blur[0].spread
    variances = namespace(spread).minimum(state.settings.unit[:, : spread.shape[1]], _WIDEST_ROOT * spread)
    return _gaussian(plan).from_variances(variances[:, None])


@dataclass(frozen=True)
class ShapeLink:
    """`λ·D(full parent‖child) + ρ·D(diagonal parent‖child)`, with every mean taken as zero.

    Each cell of layer 1 also pays `0.01·D(root‖cell)`. The means of upper cells, and their discrete
    columns, are outside the cost: they are the average of their children's, for display.
    """

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        gaussian = _gaussian(plan)
        return parents._replace(diagonal=gaussian.from_variances(gaussian.variances(parents.cells[0].covariance)))

    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        assert parents.diagonal is not None
        both = (parents.cells[0], _centred(parents.diagonal))
        full, diagonal = (pairwise(_gaussian(plan).shape_divergence, each, children.cells[0]).mT for each in both)
        return state.settings.strength[:, :1, None] * full + state.settings.strength[:, 1:, None] * diagonal

    def root_costs(self, plan: Plan, state: State) -> Array:
        return ROOT_STRENGTH * _gaussian(plan).shape_divergence(_centred(_root(plan, state)), state.layers[0].cells[0])

    def relocate(
        self, plan: Plan, state: State, own: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        gaussian, strength, diagonal = _gaussian(plan), state.settings.strength[:, None], own.diagonal
        # Weights, and weighted sums of covariances: their mean is the mean in η, as all are centred.
        pulls, rights = [], []
        if isinstance(below, Side):
            others = (
                move_first_part(plan, state, i, own.cells[i], [Side(below.weight, below.point[i])], [])
                for i in range(1, len(own.cells))
            )
            cells, root = (below.point[0], *others), ROOT_STRENGTH * _root(plan, state)
            pulls.append((below.weight + ROOT_STRENGTH, trees.scale(below.weight, cells[0].covariance) + root))
        else:
            cells = expectation_side(plan.family, below.links, below.layer.cells).point
            weight, natural = natural_side(gaussian, below.links, _shapes(below.layer))
            rights.append(Side(strength[..., 0] * weight, natural))
            diagonal = trees.select(
                weight > 0, gaussian.from_variances(-0.5 / gaussian.variances(natural[1])), diagonal
            )
        if above is not None:
            for i, covariances in enumerate((above.layer.cells[0].covariance, above.layer.diagonal)):
                links = strength[..., i, None] * above.links
                pulls.append((links.sum(-1), trees.mix(links, covariances)))
        lefts = []
        if pulls:
            weight, scatter = trees.total(*pulls)
            lefts.append(Side(weight, _centred(trees.scale(ratio(weight**0, weight), scatter))))
        shapes = move(gaussian, plan.exact, _shapes(own), lefts, rights)
        return Layer(own.weights, (Normal(cells[0].mean, shapes.covariance), *cells[1:]), diagonal)
