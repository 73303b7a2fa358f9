"""The link by which each layer is the learned prior of the one below. docs/method.md derives it.

An iteration passes beliefs up the network, and then down again. Going up, each cell gets its *own* belief: what its
rows, or its children, say about it. Going down, it gets its *prior*: what the rest of the network says. The cost is
minus the log-evidence.
"""

from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from mdlbench.arrays import Array, kernels, namespace, trees
from mdlbench.engine.assigning import layer_weights, link_to_parents
from mdlbench.engine.kmeans import kmeans
from mdlbench.engine.links.base import Links
from mdlbench.engine.links.strengths import FACTORS, step_strengths
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State, in_use
from mdlbench.families.base.conjugate import Belief, Conjugate, summed
from mdlbench.families.base.geometry import Cells, Side
from mdlbench.model.model import Layer, Learned, LinksBelow, Predictive

_PRIOR_ROWS_A_CELL = 0.5  # of Jeffreys' Dirichlet prior on a layer's weights
_HELD_ITERATIONS = 4  # for which the start's links hold, while the strengths adapt to them
_DAMPING_ITERATIONS = 8  # the links' running mean takes in one more iteration after every so many
_LONE_CHILD = 1e4  # times the usual strength, for the only cell of a layer, which is as good as its parent
_LANDMARKS = 32  # at the start, children are compared with so many of their number


class _Rising(NamedTuple):
    """One layer on the way up."""

    own: Belief  # (fits, cells)
    message: Belief  # (fits, cells) what each cell says about its parent. None in the top layer
    links: Array  # (fits, parents, cells). The top layer's one parent is the root
    strength: Array  # (fits, blocks)


class _Falling(NamedTuple):
    """One layer on the way down."""

    prior: Belief  # (fits, cells)
    links: Array
    strength: Array
    log_evidence: Array  # (fits,) what its links add


class ConjugateLink:
    def start(self, plan: Plan, state: State, mass: Array, draws: tuple[Array, ...]) -> State:
        """Each layer groups the cells below by what they would cost as children of one another."""
        xp, settings = namespace(mass), state.settings
        # The prior does the work of the "auto" blur of discrete columns.
        faded = plan.family.fade_blur(state.blur, 0)
        state = state._replace(blur=trees.select(xp.isnan(settings.blur), faded, state.blur))
        rows = plan.family.bare(state.layers[0].cells)
        conjugate = _conjugate(plan, state, mass)
        strengths = [_usual_strength(plan, state, conjugate, depth) for depth in range(len(plan.widths))]
        strengths[0] = xp.maximum(strengths[0], conjugate.first_strength(mass))
        strengths = [xp.where(_learns_strengths(state), each, settings.strength[:, :1]) for each in strengths]

        own = conjugate.summarise(*_in_float64(plan, (mass, rows)))
        # At first every cell has the same prior, from all the rows.
        pooled = summed(own)
        from_root = conjugate.pass_down(conjugate.root(pooled, strengths[-1]), strengths[-1][:, None])
        prior = conjugate.pass_down(trees.total(pooled, from_root), strengths[0][:, None])
        layers, links = [], None
        for depth, (strength, layer_draws) in enumerate(zip(strengths, (*draws, None), strict=True)):
            is_used = in_use(plan, settings, depth)
            learned = Learned(strength[:, None], prior, price=is_used)
            layers.append(Layer(layer_weights(plan, settings, depth, is_used), None, None, learned, links))
            if layer_draws is not None:
                members = is_used[:, None]
                if plan.widths[depth + 1] > 1:
                    points = _profiles(conjugate, own, prior, strength, is_used)
                    members = kmeans(_in_float64(plan, layer_draws), points, is_used, settings.cells[:, depth + 1])
                links = LinksBelow(members, members)
                own = trees.mix(members, conjugate.pass_up(own, prior, strength[:, None]))
        layers[0] = layers[0]._replace(cells=state.layers[0].cells)
        state = state._replace(layers=tuple(layers))
        return state._replace(layers=self.relocate_layers(plan, state, Side(mass, rows), mass, ()))

    def resume(self, plan: Plan, state: State, links: Links) -> tuple[Layer, ...]:
        upper = (
            layer._replace(links=LinksBelow(each, each)) for layer, each in zip(state.layers[1:], links, strict=True)
        )
        return (state.layers[0], *upper)

    def link_cells(self, plan: Plan, state: State) -> tuple[Array, Links]:
        """Both were found as the layers were last relocated."""
        price = trees.total(*(_learned(layer).price.sum(-1) for layer in state.layers))
        return price, tuple(_links(layer).latest for layer in state.layers[1:])

    def relocate_layers(self, plan: Plan, state: State, rows: Side, mass: Array, links: Links) -> tuple[Layer, ...]:
        conjugate = _conjugate(plan, state, mass)
        mass, of_rows = _in_float64(plan, (mass, rows.point))
        rising, root = _pass_up(plan, state, conjugate, conjugate.summarise(mass, of_rows))
        falling: list[_Falling] = []
        own_above, prior_above = root, None
        for depth in reversed(range(len(rising))):
            falling.insert(0, _pass_down(plan, state, conjugate, depth, rising[depth], own_above, prior_above))
            own_above, prior_above = rising[depth].own, falling[0].prior

        layers = [_first_layer(plan, state, conjugate, mass, of_rows, falling[0])]
        for depth in range(1, len(rising)):
            # If all cells moved at once to where the others were, they could swap parents for ever.
            latest, before = falling[depth - 1].links, rising[depth - 1].links
            age = state.iterations[:, None, None]
            rate = (age >= _HELD_ITERATIONS) / (2 + age / _DAMPING_ITERATIONS)
            links_below = LinksBelow(latest, damped=before + rate * (latest - before))
            layers.append(_upper_layer(plan, state, conjugate, depth, links_below, rising[depth].own, falling[depth]))
        if plan.dtype == "float64":
            return tuple(layers)
        return trees.apply(lambda leaf: leaf.astype(plan.dtype), tuple(layers))


def _in_float64(plan: Plan, tree: trees.Tree) -> trees.Tree:
    """Beliefs need it, since marginal likelihoods are small differences of large log-gammas."""
    return tree if plan.dtype == "float64" else trees.apply(lambda leaf: leaf.astype(np.float64), tree)


def _learned(layer: Layer) -> Learned:
    return cast(Learned, layer.learned)


def _links(layer: Layer) -> LinksBelow:
    return cast(LinksBelow, layer.links)


def _learns_strengths(state: State) -> Array:
    """`(fits, 1)`."""
    return namespace(state.cost).isnan(state.settings.strength[:, :1])


def _usual_strength(plan: Plan, state: State, conjugate: Conjugate, depth: int) -> Array:
    is_lone_child = (state.settings.cells[:, depth, None] == 1) & (depth < len(plan.widths) - 1)
    return conjugate.usual_strength * namespace(is_lone_child).where(is_lone_child, _LONE_CHILD, 1)


def _conjugate(plan: Plan, state: State, mass: Array) -> Conjugate:
    return plan.family.conjugate(*_in_float64(plan, (mass, state.layers[0].cells)))


def _profiles(conjugate: Conjugate, own: Belief, prior: Belief, strength: Array, is_used: Array) -> Array:
    """`(fits, landmarks, cells)` points for k-means: each cell's log marginal likelihood under some of the others."""
    xp = namespace(is_used)
    landmarks = trees.take(trees.total(own, prior), np.s_[:, :_LANDMARKS, None])
    scores = conjugate.log_marginal(
        trees.take(own, np.s_[:, None]), conjugate.pass_down(landmarks, strength[:, None, None])
    ).sum(-1)
    is_landmark = is_used[:, :_LANDMARKS, None] > 0
    # A cell would vouch for itself, so it scores there as under its best other landmark.
    is_other = is_landmark & (np.arange(scores.shape[1])[:, None] != np.arange(scores.shape[2]))
    best = xp.where(is_other, scores, -xp.inf).max(1, keepdims=True)
    # Only a cell's preferences count, and the square root keeps one far cell from deciding the groups.
    return xp.sqrt(xp.where(is_other, best - scores, 0))


def _pass_up(plan: Plan, state: State, conjugate: Conjugate, own: Belief) -> tuple[list[_Rising], Belief]:
    """From the rows' beliefs about layer 1. Also return the root."""
    strengths = _in_float64(plan, tuple(_learned(layer).strength[:, 0] for layer in state.layers))
    rising = []
    for (layer, above), strength in zip(pairwise(state.layers), strengths, strict=False):
        prior, links = _in_float64(plan, (_learned(layer).prior, _links(above).damped))
        message = conjugate.pass_up(own, prior, strength[:, None])
        rising.append(_Rising(own, message, links, strength))
        own = trees.mix(links, message)
    to_root = _in_float64(plan, in_use(plan, state.settings, len(rising))[:, None])
    rising.append(_Rising(own, None, to_root, strengths[-1]))
    return rising, conjugate.root(own, strengths[-1])


def _pass_down(
    plan: Plan,
    state: State,
    conjugate: Conjugate,
    depth: int,
    layer: _Rising,
    own_above: Belief,
    prior_above: Belief | None,
) -> _Falling:
    """Give one layer its priors, links and strengths. Above the top is the root, which has no prior."""
    xp = namespace(layer.links)
    # From here on, beliefs are (fits, parents, children).
    if prior_above is None:
        parents = trees.take(own_above, np.s_[:, :, None])
        log_evidence = xp.zeros(len(layer.links))
    else:
        # A child must not vouch for itself, so it sees each parent without its own part in it.
        parts = trees.scale(layer.links, trees.take(layer.message, np.s_[:, None]))
        of_others = trees.subtract(trees.take(own_above, np.s_[:, :, None]), parts)
        parents = trees.total(of_others, trees.take(prior_above, np.s_[:, :, None]))
        # The parents are paid for by these stand-ins for their children, whose own terms now take their place.
        log_evidence = conjugate.log_constant(layer.message).sum(-1) - conjugate.log_constant(own_above).sum(-1)
        log_evidence -= conjugate.log_marginal(parts, parents).sum((1, 2, 3))

    # A further axis holds three strengths, with the present one in the middle.
    strengths = layer.strength[:, None, None, None] * FACTORS[:, None, None, None]
    priors = conjugate.pass_down(trees.take(parents, np.s_[:, None]), strengths)
    log_marginals = conjugate.log_marginal(trees.take(layer.own, np.s_[:, None, None]), priors)
    costs = -log_marginals[:, 1].sum(-1)
    if prior_above is None:
        links, cost = layer.links, (layer.links * costs).sum((1, 2))
    else:
        links, cost = link_to_parents(plan, state, depth, costs)
    prior = trees.apply(lambda leaf: leaf.sum(1), trees.scale(links, trees.take(priors, np.s_[:, 1])))
    # Spare room has no links, and takes the first cell's prior so as to stay inside its family.
    prior = trees.select(links.sum(1) > 0, prior, trees.take(prior, np.s_[:, :1]))

    expected = (layer.links[:, None, ..., None] * log_marginals).sum((2, 3))
    step = step_strengths(layer.strength, _usual_strength(plan, state, conjugate, depth), expected)
    learns = _learns_strengths(state)
    strength = xp.where(learns, step.strength, layer.strength)
    return _Falling(prior, links, strength, log_evidence - cost - xp.where(learns[:, 0], step.price, 0))


def _weights_price(mass: Array, is_used: Array) -> Array:
    """`(fits,)`: the log-likelihood of these masses at their own shares, less their log marginal likelihood."""
    xp, gammaln = namespace(mass), kernels(mass).gammaln
    total, prior_total = mass.sum(-1), _PRIOR_ROWS_A_CELL * is_used.sum(-1)
    at_shares = (mass * xp.log(xp.where(mass > 0, mass / total[:, None], 1))).sum(-1)
    of_cells = (gammaln(mass + _PRIOR_ROWS_A_CELL) - gammaln(_PRIOR_ROWS_A_CELL)).sum(-1)
    return at_shares - of_cells + gammaln(total + prior_total) - gammaln(prior_total)


def _layer(weights: Array, cells: Cells, falling: _Falling, price: Array) -> Layer:
    """What belongs to the whole layer is kept with its cells: the strengths in each, and the price by their weights."""
    xp = namespace(weights)
    strength = xp.broadcast_to(falling.strength[:, None], (*weights.shape, falling.strength.shape[-1]))
    price = price - falling.log_evidence
    return Layer(weights, cells, learned=Learned(strength, falling.prior, weights * price[:, None]))


def _upper_layer(
    plan: Plan, state: State, conjugate: Conjugate, depth: int, links: LinksBelow, own: Belief, falling: _Falling
) -> Layer:
    mass, is_used = links.damped.sum(-1), in_use(plan, state.settings, depth)
    price = _weights_price(mass, is_used) if plan.learns_upper_weights else 0 * mass[:, 0]
    cells = conjugate.centre(trees.total(own, falling.prior))
    return _layer(layer_weights(plan, state.settings, depth, mass), cells, falling, price)._replace(links=links)


def _first_layer(plan: Plan, state: State, conjugate: Conjugate, mass: Array, rows: Cells, falling: _Falling) -> Layer:
    xp, family = namespace(mass), plan.family
    old, blur = _in_float64(plan, (state.layers[0].cells, state.blur))
    cells, predictive = family.with_shared_parameters(conjugate.estimate(mass, rows, falling.prior), mass, old, blur)
    cells = family.prepare_for_rows(cells)

    # The rows' cost is at these cells, so the price takes their likelihood there back out (Cheeseman and Stutz).
    is_used = in_use(plan, state.settings, 0)
    price = conjugate.log_likelihood(mass, rows, cells).sum(-1) + _weights_price(mass, is_used)
    price += family.row_dimension / 2 * xp.log1p(mass).sum(-1)
    filled = xp.minimum(mass, 1).sum(-1)
    price += conjugate.table_price(filled)
    price -= kernels(mass).gammaln(1 + filled)  # the filled cells could come in any order
    layer = _layer(layer_weights(plan, state.settings, 0, mass), cells, falling, price)

    weights = layer_weights(plan, state.settings, 0, mass + _PRIOR_ROWS_A_CELL * is_used)
    learned = _learned(layer)._replace(rows=family.bare(rows), predictive=Predictive(weights, predictive))
    return layer._replace(learned=learned)
