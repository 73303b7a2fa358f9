"""The link that ties Gaussian cells by their covariances alone."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.geometry.family import Blur, Family
from mdlbench.geometry.gaussian import Gaussian, Normal
from mdlbench.geometry.product import Product
from mdlbench.network.links import Neighbours, Side, expectation_side, move, natural_side, pairwise, shares
from mdlbench.network.problem import Layer, Plan, Settings

ROOT_STRENGTH = 0.01
# The root is the unit matrix, but no wider than this many times the spread within cells: that would
# swamp clusters that lie thousands of standard deviations apart.
_WIDEST_ROOT = 100


def gaussian_part(family: Family, tree: Any) -> Any:
    """The Gaussian block's entry in cells or blurs. In a product, that block comes first."""
    return tree[0] if isinstance(family, Product) else tree


def with_gaussian_part(family: Family, tree: Any, part: Any) -> Any:
    return (part, *tree[1:]) if isinstance(family, Product) else part


def _gaussian(family: Family) -> Gaussian:
    part = family.parts[0] if isinstance(family, Product) else family
    assert isinstance(part, Gaussian)
    return part


def _centred(covariances: Array) -> Normal:
    return Normal(jnp.zeros(covariances.shape[:2], covariances.dtype), covariances)


def _shapes(family: Family, layer: Layer) -> Normal:
    return _centred(gaussian_part(family, layer.cells).covariance)


def _root(family: Family, settings: Settings, blur: Blur) -> Array:
    spread = gaussian_part(family, blur).spread
    return _gaussian(family).from_variances(jnp.minimum(settings.unit, _WIDEST_ROOT * spread))


@dataclass(frozen=True)
class ShapeLink:
    """`λ·D(full parent‖child) + ρ·D(diagonal parent‖child)`, with every mean taken as zero.

    Each cell of layer 1 also pays `0.01·D(root‖cell)`. The means of upper cells, and their discrete
    columns, are outside the cost: they are the average of their children's, for display.
    """

    def prepare(self, plan: Plan, parents: Layer) -> Layer:
        gaussian = _gaussian(plan.family)
        variances = jax.vmap(gaussian.variances)(_shapes(plan.family, parents).covariance)
        return parents._replace(diagonal=jax.vmap(gaussian.from_variances)(variances))

    def costs(self, plan: Plan, settings: Settings, children: Layer, parents: Layer) -> Array:
        assert parents.diagonal is not None
        gaussian, own = _gaussian(plan.family), _shapes(plan.family, children)
        full = pairwise(gaussian, _shapes(plan.family, parents), own)
        diagonal = pairwise(gaussian, _centred(parents.diagonal), own)
        return (settings.strength[0] * full + settings.strength[1] * diagonal).T

    def root_costs(self, plan: Plan, settings: Settings, blur: Blur, first: Layer) -> Array:
        root = _centred(_root(plan.family, settings, blur)[None])
        return ROOT_STRENGTH * pairwise(_gaussian(plan.family), root, _shapes(plan.family, first))[:, 0]

    def relocate(
        self,
        plan: Plan,
        settings: Settings,
        blur: Blur,
        layer: Layer,
        below: Side | Neighbours,
        above: Neighbours | None,
    ) -> Layer:
        family, gaussian = plan.family, _gaussian(plan.family)
        lefts, rights, diagonal = [], [], layer.diagonal
        if isinstance(below, Side):
            cells = below.point
            scatter = gaussian_part(family, cells).covariance
            root = jnp.broadcast_to(_root(family, settings, blur), scatter.shape)
            lefts += [(below.weight, scatter), (jnp.full_like(below.weight, ROOT_STRENGTH), root)]
        else:
            cells = expectation_side(family, below.links, below.layer.cells).point
            children = natural_side(gaussian, below.links, _shapes(family, below.layer))
            rights.append(Side(settings.strength[0] * children.weight, children.point))
            variances = 1 / jax.vmap(gaussian.variances)(-2 * children.point[1])
            diagonal = trees.select(children.weight > 0, jax.vmap(gaussian.from_variances)(variances), diagonal)
        if above is not None:
            parents = (_shapes(family, above.layer).covariance, above.layer.diagonal)
            for strength, covariances in zip(settings.strength, parents, strict=True):
                lefts.append((strength * above.links.sum(1), trees.weighted_sum(covariances, shares(above.links))))
        sides = [Side(sum(weight for weight, _ in lefts), _centred(_average(lefts)))] if lefts else []
        shapes = move(gaussian, plan.solver, _shapes(family, layer), sides, rights)
        moved = Normal(gaussian_part(family, cells).mean, shapes.covariance)
        return Layer(layer.weights, with_gaussian_part(family, cells, moved), diagonal)


def _average(sides: list[tuple[Array, Array]]) -> Array:
    """Each cell's weighted mean of covariances, which is their mean in η as all are centred."""
    parts = shares(jnp.stack([weight for weight, _ in sides], 1))
    terms = [jax.vmap(jnp.multiply)(parts[:, i], covariances) for i, (_, covariances) in enumerate(sides)]
    return sum(terms[1:], terms[0])
