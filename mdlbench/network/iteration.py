"""One iteration of every network: set all links, then relocate the layers from the bottom up."""

from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.geometry.family import Family
from mdlbench.network.assignment import assign, drop
from mdlbench.network.links import DivergenceLink, Link, Neighbours, Side
from mdlbench.network.problem import Layer, Plan, Rows, Settings, State
from mdlbench.network.shape_link import ShapeLink

LINKS: dict[str, Link] = {
    "kl": DivergenceLink(forward=1, reverse=0),
    "reverse": DivergenceLink(forward=0, reverse=1),
    "symmetric": DivergenceLink(forward=0.5, reverse=0.5),
    "shape": ShapeLink(),
}
DROPOUT_ITERATIONS = 20
_FEWEST_BLOCKS_TO_SPLIT = 16
_EMPTY = 1e-20  # less mass than this is too little to divide by


def in_use(plan: Plan, settings: Settings, depth: int) -> Array:
    """1 for each cell of a layer that belongs to the network, 0 for the spare room."""
    return (jnp.arange(plan.widths[depth]) < settings.cells[depth]).astype(settings.tol.dtype)


def layer_weights(plan: Plan, settings: Settings, depth: int, mass: Array) -> Array:
    if depth > 0 and not plan.learn_upper_weights:
        mass = in_use(plan, settings, depth)
    return mass / mass.sum()


def _dropout_rate(settings: Settings, state: State) -> Array:
    """Dropout fades to nothing, so that the fit ends on ordinary iterations and can converge."""
    span = jnp.minimum(DROPOUT_ITERATIONS, settings.max_iter // 2)
    return settings.dropout * jnp.maximum(span - state.iterations, 0) / jnp.maximum(span, 1)


def _set_links(plan: Plan, settings: Settings, state: State, scores: Array, stream: Array | int) -> tuple:
    links, costs = assign(scores, plan.max_parents)
    if plan.drops_links:
        key = jax.random.fold_in(jax.random.fold_in(jax.random.key(settings.seed), state.iterations), stream)
        links, _ = assign(drop(key, scores, _dropout_rate(settings, state)), plan.max_parents)
    return links, costs


def _link_rows(plan: Plan, rows: Rows, settings: Settings, state: State) -> tuple[Array, Side]:
    """The rows' cost, and the weight and mean of each cell's rows. Links live for one block only."""
    family, first = plan.family, state.layers[0]
    log_weights = jnp.log(first.weights)[:, None]

    def link_block(family: Family, index: Array | int) -> tuple:
        values, weights = trees.take(rows, index)
        scores, collect = family.observe(values, first.cells, state.blur)
        links, costs = _set_links(plan, settings, state, scores + log_weights, len(plan.widths) + index)
        links *= weights
        return costs @ weights, links.sum(1), collect(links)

    def visit(index: Array | int) -> tuple:
        if (faster := family.without_gaps()) == family or len(rows.weights) == 1:
            return link_block(family, index)
        gaps = jnp.isnan(rows.values[index]).any()
        return jax.lax.cond(gaps, partial(link_block, family), partial(link_block, faster), index)

    def sweep(first: int, end: int) -> tuple:
        if end == first + 1:
            return visit(first)
        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(visit, 0))
        return jax.lax.fori_loop(first, end, lambda index, sums: jax.tree.map(jnp.add, sums, visit(index)), nothing)

    blocks = len(rows.weights)
    if blocks < _FEWEST_BLOCKS_TO_SPLIT:
        cost, mass, statistics = sweep(0, blocks)
    else:  # XLA runs independent loops side by side, which uses two cores better than it splits one small block
        cost, mass, statistics = jax.tree.map(jnp.add, sweep(0, blocks // 2), sweep(blocks // 2, blocks))
    mass = jnp.where(mass > _EMPTY, mass, 0)
    means = family.estimate(statistics, mass, first.cells, state.blur)
    return cost, Side(mass, trees.select(mass > 0, means, first.cells))


def link_cells(plan: Plan, settings: Settings, state: State) -> tuple[Array | float, list[Array]]:
    """The cells' cost, and the `(parents, children)` links above each layer but the top."""
    link, layers, upward = LINKS[plan.link], state.layers, []
    cost = jnp.sum(link.root_costs(plan, settings, state.blur, layers[0]) * in_use(plan, settings, 0))
    for depth, (children, parents) in enumerate(pairwise(layers)):
        scores = jnp.log(parents.weights)[:, None] - link.costs(plan, settings, children, parents)
        links, costs = _set_links(plan, settings, state, scores, depth)
        used = in_use(plan, settings, depth)
        upward.append(jnp.where(links > _EMPTY, links, 0) * used)
        cost += costs @ used
    return cost, upward


def step(plan: Plan, rows: Rows, settings: Settings, state: State) -> State:
    row_cost, ground = _link_rows(plan, rows, settings, state)
    cell_cost, upward = link_cells(plan, settings, state)

    layers: list[Layer] = []
    for depth, layer in enumerate(state.layers):
        below = Neighbours(upward[depth - 1], layers[-1]) if depth else ground
        above = Neighbours(upward[depth].T, state.layers[depth + 1]) if depth < len(upward) else None
        mass = upward[depth - 1].sum(1) if depth else ground.weight
        moved = LINKS[plan.link].relocate(plan, settings, state.blur, layer, below, above)
        layers.append(moved._replace(weights=layer_weights(plan, settings, depth, mass)))

    cost = (row_cost + cell_cost) / ground.weight.sum()
    converged = jnp.abs(cost - state.cost) < settings.tol
    if plan.drops_links:
        converged &= _dropout_rate(settings, state) == 0
    history = None if state.history is None else state.history.at[state.iterations].set(cost)
    return State(tuple(layers), state.blur, cost, state.iterations + 1, converged, history)
