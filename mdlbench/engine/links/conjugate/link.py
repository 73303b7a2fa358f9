"""The conjugate link as the engine sees it: its start, and one sweep for each iteration."""

import numpy as np

from mdlbench.arrays import Array, namespace, trees
from mdlbench.engine.assigning import layer_weights
from mdlbench.engine.kmeans import kmeans
from mdlbench.engine.links.base import Links
from mdlbench.engine.links.conjugate.layers import first_layer, upper_layer
from mdlbench.engine.links.conjugate.sweep import (
    Falling,
    in_float64,
    learned_of,
    learns_strengths,
    links_of,
    pass_down,
    pass_up,
    usual_strength,
)
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State, in_use
from mdlbench.families.base.conjugate import Belief, Conjugate, summed
from mdlbench.families.base.geometry import Side
from mdlbench.model.model import Layer, Learned, LinksBelow

_HELD_ITERATIONS = 4  # for which the start's links hold, while the strengths adapt to them
_DAMPING_ITERATIONS = 8  # the links' running mean takes in one more iteration after every so many
_LANDMARKS = 32  # at the start, children are compared with so many of their number


class ConjugateLink:
    def start(self, plan: Plan, state: State, mass: Array, draws: tuple[Array, ...]) -> State:
        """Each layer groups the cells below by what they would cost as children of one another."""
        xp, settings = namespace(mass), state.settings
        # The prior does the work of the "auto" blur of discrete columns.
        faded = plan.family.fade_blur(state.blur, 0)
        state = state._replace(blur=trees.select(xp.isnan(settings.blur), faded, state.blur))
        rows = plan.family.bare(state.layers[0].cells)
        conjugate = _conjugate(plan, state, mass)
        strengths = [usual_strength(plan, state, conjugate, depth) for depth in range(len(plan.widths))]
        strengths[0] = xp.maximum(strengths[0], conjugate.first_strength(mass))
        strengths = list(settings.first_strengths) or strengths
        strengths = [xp.where(learns_strengths(state), each, settings.strength[:, :1]) for each in strengths]

        own = conjugate.summarise(*in_float64(plan, (mass, rows)))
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
                    points = _profiles(conjugate, own, prior, conjugate.usual_strength, is_used)
                    members = kmeans(in_float64(plan, layer_draws), points, is_used, settings.cells[:, depth + 1])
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
        price = trees.total(*(learned_of(layer).price.sum(-1) for layer in state.layers))
        return price, tuple(links_of(layer).latest for layer in state.layers[1:])

    def relocate_layers(self, plan: Plan, state: State, rows: Side, mass: Array, links: Links) -> tuple[Layer, ...]:
        conjugate = _conjugate(plan, state, mass)
        mass, of_rows = in_float64(plan, (mass, rows.point))
        rising, root = pass_up(plan, state, conjugate, conjugate.summarise(mass, of_rows))
        falling: list[Falling] = []
        own_above, prior_above = root, None
        for depth in reversed(range(len(rising))):
            falling.insert(0, pass_down(plan, state, conjugate, depth, rising[depth], own_above, prior_above))
            own_above, prior_above = rising[depth].own, falling[0].prior

        layers = [first_layer(plan, state, conjugate, mass, of_rows, falling[0])]
        for depth in range(1, len(rising)):
            # If all cells moved at once to where the others were, they could swap parents for ever.
            latest, before = falling[depth - 1].links, rising[depth - 1].links
            age = state.iterations[:, None, None]
            rate = (age >= _HELD_ITERATIONS) / (2 + age / _DAMPING_ITERATIONS)
            links_below = LinksBelow(latest, damped=before + rate * (latest - before))
            layers.append(upper_layer(plan, state, conjugate, depth, links_below, rising[depth].own, falling[depth]))
        if plan.dtype == "float64":
            return tuple(layers)
        return trees.apply(lambda leaf: leaf.astype(plan.dtype), tuple(layers))


def _conjugate(plan: Plan, state: State, mass: Array) -> Conjugate:
    return plan.family.conjugate(*in_float64(plan, (mass, state.layers[0].cells)))


def _profiles(conjugate: Conjugate, own: Belief, prior: Belief, strength: Array, is_used: Array) -> Array:
    """`(fits, landmarks, cells)` points for k-means: each cell's log marginal likelihood under some of the others."""
    xp = namespace(is_used)
    landmarks = trees.take(trees.total(own, prior), np.s_[:, :_LANDMARKS, None])
    scores = conjugate.log_marginal(
        trees.take(own, np.s_[:, None]), conjugate.pass_down(landmarks, strength[:, None, None])
    ).sum(-1)
    is_landmark = is_used[:, :_LANDMARKS, None] > 0
    # A cell would vouch for itself, so as its own landmark it scores as under its best other one.
    is_other = is_landmark & (np.arange(scores.shape[1])[:, None] != np.arange(scores.shape[2]))
    best = xp.where(is_other, scores, -xp.inf).max(1, keepdims=True)
    # Only a cell's preferences count, and the square root keeps one far cell from deciding the groups.
    return xp.sqrt(xp.where(is_other, best - scores, 0))
