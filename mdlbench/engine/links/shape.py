"""The link that ties Gaussian cells by their covariances alone."""

from dataclasses import dataclass

from mdlbench.arrays import Array, namespace, ratio, trees
from mdlbench.engine.links.centroid import CentroidLink, Neighbours, move_first_layer
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State
from mdlbench.families import GAUSSIAN
from mdlbench.families.base.geometry import Cells, Side
from mdlbench.families.gaussian.common import Gaussian
from mdlbench.families.gaussian.normal import Normal
from mdlbench.geometry.centroids import expectation_side, move, natural_side
from mdlbench.geometry.prior import pairwise_divergences
from mdlbench.model.model import Layer

ROOT_STRENGTH = 0.01
# The root is the unit matrix, but no wider than this many times the variance within cells: a wider one would
# swamp clusters that lie thousands of standard deviations apart.
_WIDEST_ROOT = 100


def _gaussian(plan: Plan) -> Gaussian:
    return plan.family.part(GAUSSIAN)


def _normals(plan: Plan, layer: Layer) -> Normal:
    return plan.family.entry_of(GAUSSIAN, layer.cells)


def _centred(covariance: Array) -> Normal:
    return Normal(namespace(covariance).zeros(covariance.shape[:3], dtype=covariance.dtype), covariance)


def _shapes(plan: Plan, layer: Layer) -> Normal:
    """A layer's Gaussian cells, with their means at zero."""
    normals = _normals(plan, layer)
    return _centred(normals.covariance)._replace(inverse=normals.inverse)


def _root(plan: Plan, state: State) -> Array:
    """The `(fits, 1, …)` covariance that every cell of layer 1 leans on a little."""
    spread = plan.family.entry_of(GAUSSIAN, state.blur).spread
    unit_variance = state.settings.unit_variance[:, plan.family.columns_of(GAUSSIAN)]
    return _gaussian(plan).from_variances(namespace(spread).minimum(unit_variance, _WIDEST_ROOT * spread)[:, None])


def _parents_scatter(plan: Plan, state: State, above: Neighbours) -> list[tuple[Array, Array]]:
    """For the full and the diagonal parents: the weight of their pull on each cell, and their weighted covariances."""
    assert above.layer.diagonal is not None
    scatters = []
    for which, covariances in enumerate((_normals(plan, above.layer).covariance, above.layer.diagonal)):
        pulls = state.settings.strength[:, which, None, None] * above.links
        scatters.append((pulls.sum(-1), trees.mix(pulls, covariances)))
    return scatters


@dataclass(frozen=True)
class ShapeLink(CentroidLink):
    """`λ·D(full parent‖child) + ρ·D(diagonal parent‖child)`, with every mean taken as zero.

    Each cell of layer 1 also pays `0.01·D(root‖cell)`. The means of upper cells, and their discrete columns, are
    outside the cost: they are the average of their children's, for display.
    """

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        gaussian = _gaussian(plan)
        variances = gaussian.variances(_normals(plan, parents).covariance)
        return parents._replace(diagonal=gaussian.from_variances(variances))

    def costs(self, plan: Plan, state: State, children: Layer, parents: Layer) -> Array:
        assert parents.diagonal is not None
        divergence, below = _gaussian(plan).shape_divergence, _normals(plan, children)
        of_full = pairwise_divergences(divergence, _normals(plan, parents), below).mT
        of_diagonal = pairwise_divergences(divergence, _centred(parents.diagonal), below).mT
        return state.settings.strength[:, :1, None] * of_full + state.settings.strength[:, 1:, None] * of_diagonal

    def root_costs(self, plan: Plan, state: State) -> Array:
        root = _centred(_root(plan, state))
        return ROOT_STRENGTH * _gaussian(plan).shape_divergence(root, _normals(plan, state.layers[0]))

    def relocate(
        self, plan: Plan, state: State, layer: Layer, below: Side | Neighbours, above: Neighbours | None
    ) -> Layer:
        gaussian, diagonal = _gaussian(plan), layer.diagonal
        # All shapes are centred, so the average in η of those on the left is their weighted mean covariance.
        scatters, rights = [], []
        if isinstance(below, Side):
            cells = self._without_parents(plan, state, layer, below)
            of_rows = trees.scale(below.weight, plan.family.entry_of(GAUSSIAN, cells).covariance)
            scatters.append((below.weight + ROOT_STRENGTH, of_rows + ROOT_STRENGTH * _root(plan, state)))
        else:
            cells = expectation_side(plan.family, below.links, below.layer.cells).point
            weight, natural = natural_side(gaussian, below.links, _shapes(plan, below.layer))
            rights.append(Side(state.settings.strength[:, :1] * weight, natural))
            harmonic_variances = -0.5 / gaussian.variances(natural[1])
            diagonal = trees.select(weight > 0, gaussian.from_variances(harmonic_variances), diagonal)
        if above is not None:
            scatters += _parents_scatter(plan, state, above)

        lefts = []
        if scatters:
            weight, scatter = trees.total(*scatters)
            inverse_weight = ratio(namespace(weight).ones_like(weight), weight)
            lefts.append(Side(weight, _centred(trees.scale(inverse_weight, scatter))))
        covariance = move(gaussian, plan.exact, _shapes(plan, layer), lefts, rights).covariance
        cells = tuple(Normal(part.mean, covariance) if isinstance(part, Normal) else part for part in cells)
        return Layer(layer.weights, cells, diagonal)

    def _without_parents(self, plan: Plan, state: State, layer: Layer, rows: Side) -> Cells:
        """Where its rows alone would put layer 1."""
        parts = zip(plan.family.parts, layer.cells, state.blur, rows.point, strict=True)
        return tuple(
            of_rows
            if family.is_gaussian
            else move_first_layer(plan, family, cells, blur, [Side(rows.weight, of_rows)], [])
            for family, cells, blur, of_rows in parts
        )
