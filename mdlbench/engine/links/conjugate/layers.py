"""From the beliefs of a sweep to layers: their cells, and their price in the evidence."""

from mdlbench.arrays import Array, kernels, namespace, trees
from mdlbench.engine.assigning import layer_weights
from mdlbench.engine.links.conjugate.sweep import Falling, in_float64, learned_of
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State, in_use
from mdlbench.families.base.conjugate import PRIOR_ROWS_A_CELL, Belief, Conjugate, weights_price
from mdlbench.families.base.geometry import Cells
from mdlbench.model.model import Layer, Learned, LinksBelow, Predictive


def _layer(weights: Array, cells: Cells, falling: Falling, price: Array) -> Layer:
    """What belongs to the whole layer is kept with its cells: the strengths in each, and the price by their weights."""
    xp = namespace(weights)
    strength = xp.broadcast_to(falling.strength[:, None], (*weights.shape, falling.strength.shape[-1]))
    price = price - falling.log_evidence
    return Layer(weights, cells, learned=Learned(strength, falling.prior, weights * price[:, None]))


def upper_layer(
    plan: Plan, state: State, conjugate: Conjugate, depth: int, links: LinksBelow, own: Belief, falling: Falling
) -> Layer:
    mass, is_used = links.damped.sum(-1), in_use(plan, state.settings, depth)
    price = weights_price(mass, is_used) if plan.learns_upper_weights else 0 * mass[:, 0]
    cells = conjugate.centre(trees.total(own, falling.prior))
    return _layer(layer_weights(plan, state.settings, depth, mass), cells, falling, price)._replace(links=links)


def first_layer(plan: Plan, state: State, conjugate: Conjugate, mass: Array, rows: Cells, falling: Falling) -> Layer:
    xp, family = namespace(mass), plan.family
    old, blur = in_float64(plan, (state.layers[0].cells, state.blur))
    cells, predictive = family.with_shared_parameters(conjugate.estimate(mass, rows, falling.prior), mass, old, blur)
    cells = family.prepare_for_rows(cells)

    # The rows' cost is at these cells, so the price takes their likelihood there back out (Cheeseman and Stutz).
    is_used = in_use(plan, state.settings, 0)
    price = conjugate.log_likelihood(mass, rows, cells).sum(-1) + weights_price(mass, is_used)
    price += family.row_dimension / 2 * xp.log1p(mass).sum(-1)
    filled = xp.minimum(mass, 1).sum(-1)
    price += conjugate.table_price(filled)
    price -= kernels(mass).gammaln(1 + filled)  # the filled cells could come in any order
    layer = _layer(layer_weights(plan, state.settings, 0, mass), cells, falling, price)

    weights = layer_weights(plan, state.settings, 0, mass + PRIOR_ROWS_A_CELL * is_used)
    learned = learned_of(layer)._replace(rows=family.bare(rows), predictive=Predictive(weights, predictive))
    return layer._replace(learned=learned)
