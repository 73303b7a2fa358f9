"""Passing beliefs up the layers and down again, by expectation propagation."""

from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from mdlbench.arrays import Array, namespace, trees
from mdlbench.engine.assigning import link_to_parents
from mdlbench.engine.links.conjugate.strengths import FACTORS, step_strengths
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State, in_use
from mdlbench.families.base.conjugate import Belief, Conjugate
from mdlbench.model.model import Layer, Learned, LinksBelow

_LONE_CHILD = 1e4  # times the usual strength, for the only cell of a layer, which is as good as its parent


class Rising(NamedTuple):
    """One layer on the way up."""

    own: Belief  # (fits, cells)
    message: Belief  # (fits, cells) what each cell says about its parent. None in the top layer
    links: Array  # (fits, parents, cells). The top layer's one parent is the root
    strength: Array  # (fits, blocks)


class Falling(NamedTuple):
    """One layer on the way down."""

    prior: Belief  # (fits, cells)
    links: Array
    strength: Array
    log_evidence: Array  # (fits,) what its links add


def in_float64(plan: Plan, tree: trees.Tree) -> trees.Tree:
    """Beliefs need it, since marginal likelihoods are small differences of large log-gammas."""
    return tree if plan.dtype == "float64" else trees.apply(lambda leaf: leaf.astype(np.float64), tree)


def learned_of(layer: Layer) -> Learned:
    return cast(Learned, layer.learned)


def links_of(layer: Layer) -> LinksBelow:
    return cast(LinksBelow, layer.links)


def learns_strengths(state: State) -> Array:
    """`(fits, 1)`."""
    return namespace(state.cost).isnan(state.settings.strength[:, :1])


def usual_strength(plan: Plan, state: State, conjugate: Conjugate, depth: int) -> Array:
    is_lone_child = (state.settings.cells[:, depth, None] == 1) & (depth < len(plan.widths) - 1)
    return conjugate.usual_strength * namespace(is_lone_child).where(is_lone_child, _LONE_CHILD, 1)


def pass_up(plan: Plan, state: State, conjugate: Conjugate, own: Belief) -> tuple[list[Rising], Belief]:
    """From the rows' beliefs about layer 1. Also return the root."""
    strengths = in_float64(plan, tuple(learned_of(layer).strength[:, 0] for layer in state.layers))
    rising = []
    for (layer, above), strength in zip(pairwise(state.layers), strengths, strict=False):
        prior, links = in_float64(plan, (learned_of(layer).prior, links_of(above).damped))
        message = conjugate.pass_up(own, prior, strength[:, None])
        rising.append(Rising(own, message, links, strength))
        own = trees.mix(links, message)
    to_root = in_float64(plan, in_use(plan, state.settings, len(rising))[:, None])
    rising.append(Rising(own, None, to_root, strengths[-1]))
    return rising, conjugate.root(own, strengths[-1])


def pass_down(
    plan: Plan,
    state: State,
    conjugate: Conjugate,
    depth: int,
    layer: Rising,
    own_above: Belief,
    prior_above: Belief | None,
) -> Falling:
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
    step = step_strengths(layer.strength, usual_strength(plan, state, conjugate, depth), expected)
    learns = learns_strengths(state)
    strength = xp.where(learns, step.strength, layer.strength)
    return Falling(prior, links, strength, log_evidence - cost - xp.where(learns[:, 0], step.price, 0))
