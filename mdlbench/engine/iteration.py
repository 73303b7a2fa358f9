"""One iteration of every network. It is EM, with an E-step and an M-step for each layer.

    statistics = collect(plan, block, state)    # the E-step of a block of rows
    statistics = merge(first, second)           # in any order, over any split of the rows
    state = update(plan, statistics, state)     # the E-step of the cells, and the M-step of all layers

Rows have *responsibilities* to the cells of layer 1. Cells have *links* to their parents in the layer above. The M-step
*relocates* each cell to the point that best balances the pull of its children against that of its parents.
`depth` counts layers from 0.
"""

from itertools import pairwise

from mdlbench.arrays import Array, namespace, ratio, trees
from mdlbench.arrays.draws import uniform
from mdlbench.data.blocks import Block, Blocks
from mdlbench.engine.links import LINKS
from mdlbench.engine.links.base import Neighbours
from mdlbench.engine.plan import Plan, Settings
from mdlbench.engine.state import State, Statistics, in_use, sum_over_rows
from mdlbench.families.base.geometry import Cells, Side
from mdlbench.geometry.assignment import assign, drop
from mdlbench.model.model import Layer

DROPOUT_ITERATIONS = 20
_EMPTY = 1e-20  # less mass than this is too little to divide by


def step(plan: Plan, blocks: Blocks, state: State) -> State:
    """One whole iteration."""
    return update(plan, collect_all(plan, blocks, state), state)


def collect_all(plan: Plan, blocks: Blocks, state: State) -> Statistics:
    return sum_over_rows(plan, blocks, lambda block: collect(plan, block, state))


def collect(plan: Plan, block: Block, state: State) -> Statistics:
    """The E-step of a block of rows. The `(fits, cells, rows)` responsibilities are summed, and not kept."""
    layer = state.layers[0]
    log_weights = namespace(layer.weights).log(layer.weights)
    scored = plan.family.e_step(block.rows, layer.cells, log_weights, state.blur)
    responsibilities, cost = _assign(plan, state, 0, scored.scores, block.weights, block.positions[:, None])
    return Statistics(cost, responsibilities.sum(-1), scored.collect(responsibilities))


def merge(first: Statistics, second: Statistics) -> Statistics:
    return trees.total(first, second)


def update(plan: Plan, statistics: Statistics, state: State, rate: Array | None = None) -> State:
    """Finish an iteration, given the statistics of all rows.

    With a `(fits, cells)` rate, the statistics are an estimate from some of the rows, and cells go only that share of
    the way to it.
    """
    xp = namespace(state.cost)
    mass = xp.where(statistics.mass > _EMPTY, statistics.mass, 0)
    # Where the rows alone would put the cells of layer 1: the M-step of a flat mixture.
    pull_of_rows = Side(mass, plan.family.m_step(statistics.sums, mass, state.layers[0].cells, state.blur))
    if rate is not None:
        mass, cells = _part_way(plan, state.layers[0], pull_of_rows, rate)
        pull_of_rows = Side(ratio(mass, rate), cells)  # heavier, so that the parents' pull is cut by the rate too
    cell_cost, links = link_cells(plan, state)
    layers = _relocate_layers(plan, state, pull_of_rows, mass, links)

    cost = (statistics.cost + cell_cost) / mass.sum(-1)
    converged = xp.abs(cost - state.cost) < state.settings.tol
    if plan.has_dropout:
        converged &= _dropout_rate(state) == 0
    history = xp.where(xp.arange(plan.history) == state.iterations[:, None], cost[:, None], state.history)
    return State(state.settings, state.blur, layers, cost, state.iterations + 1, converged, history)


def link_cells(plan: Plan, state: State) -> tuple[Array, tuple[Array, ...]]:
    """The E-step of the cells: their `(fits,)` cost, and the `(fits, parents, children)` links above each layer.

    A `Model` keeps the transposes of these links.
    """
    xp, link_rule = namespace(state.cost), LINKS[plan.link]
    # The shape link also ties layer 1 weakly to a fixed covariance, its root.
    cost = (link_rule.root_costs(plan, state) * in_use(plan, state.settings, 0)).sum(-1)
    layers = _seen_by_parents(plan, state, state.layers[0]), *state.layers[1:]
    all_links = []
    for depth, (children, parents) in enumerate(pairwise(layers)):
        scores = xp.log(parents.weights)[..., None] - link_rule.costs(plan, state, children, parents)
        counts_once = in_use(plan, state.settings, depth)  # a cell counts once, however many rows it holds
        links, layer_cost = _assign(plan, state, depth + 1, scores, counts_once, xp.arange(plan.widths[depth]))
        all_links.append(xp.where(links > _EMPTY, links, 0))
        cost = cost + layer_cost
    return cost, tuple(all_links)


def _relocate_layers(
    plan: Plan, state: State, pull_of_rows: Side, mass: Array, links: tuple[Array, ...]
) -> tuple[Layer, ...]:
    """The M-step, from the bottom up. Each layer sees its children where they are now, and its parents as they were."""
    link_rule = LINKS[plan.link]

    def parents_of(depth: int) -> Neighbours | None:
        return Neighbours(links[depth].mT, state.layers[depth + 1]) if depth < len(links) else None

    first = link_rule.relocate(plan, state, state.layers[0]._replace(weights=mass), pull_of_rows, parents_of(0))
    first = first._replace(cells=plan.family.with_row_parameters(first.cells, pull_of_rows.point))
    layers = [settle(plan, state.settings, 0, first)]
    for depth in range(1, len(state.layers)):
        below = _seen_by_parents(plan, state, layers[0]) if depth == 1 else layers[-1]
        children = Neighbours(links[depth - 1], below)
        layer = state.layers[depth]._replace(weights=children.links.sum(-1))
        layer = link_rule.relocate(plan, state, layer, children, parents_of(depth))
        layers.append(settle(plan, state.settings, depth, layer))
    return tuple(layers)


def settle(plan: Plan, settings: Settings, depth: int, layer: Layer) -> Layer:
    """Make a layer, whose weights are still its masses, ready for the next iteration."""
    if depth == 0:
        mass, cells = layer.weights, plan.family.prepare_for_rows(layer.cells)
    else:
        mass = layer.weights if plan.learns_upper_weights else in_use(plan, settings, depth)
        cells = plan.family.prepare(layer.cells)
    return layer._replace(weights=mass / mass.sum(-1, keepdims=True), cells=cells)


def _seen_by_parents(plan: Plan, state: State, first: Layer) -> Layer:
    return first._replace(cells=plan.family.seen_by_parents(first.cells, state.blur))


def _assign(
    plan: Plan, state: State, depth: int, scores: Array, weights: Array, children: Array
) -> tuple[Array, Array]:
    """Assign rows or cells, of these weights, to the layer at this depth. Also return their `(fits,)` cost.

    `children` holds their indices, which decide their random draws for dropout. The cost does not see dropout.
    """
    assignments, costs = assign(scores, plan.max_parents, weights[:, None])
    if plan.has_dropout:
        # There is one sequence of random numbers for each iteration, layer and parent.
        turn = (1 + state.iterations[:, None, None]) * len(plan.widths) + depth
        sequences = (turn << 16) + namespace(turn).arange(plan.widths[depth])[:, None]
        draws = uniform(state.settings.seed[:, None, None], sequences, children)
        forbidden = draws < _dropout_rate(state)[:, None, None]
        assignments, _ = assign(drop(scores, forbidden), plan.max_parents, weights[:, None])
    return assignments, (costs * weights).sum(-1)


def _dropout_rate(state: State) -> Array:
    """Dropout fades to nothing, so that the fit ends on ordinary iterations and can converge."""
    xp = namespace(state.iterations)
    span = xp.minimum(DROPOUT_ITERATIONS, state.settings.max_iter // 2)
    return state.settings.dropout * xp.maximum(span - state.iterations, 0) / xp.maximum(span, 1)


def _part_way(plan: Plan, old: Layer, new: Side, rate: Array) -> tuple[Array, Cells]:
    """Step layer 1's mean parameters towards new cells, along the natural gradient. Return masses and cells."""
    xp = namespace(rate)
    old_mass = (1 - rate) * old.weights * new.weight.sum(-1, keepdims=True)
    masses = xp.stack([old_mass, rate * new.weight], axis=2)
    mixing = ratio(masses, masses.sum(2, keepdims=True), 0.5)[:, :, None]
    pairs = trees.apply(lambda *pair: xp.stack(pair, axis=2), plan.family.bare(old.cells), plan.family.bare(new.point))
    mean_rate = (rate * old.weights).sum(-1, keepdims=True)
    return masses.sum(2), plan.family.interpolate(pairs, mixing, mean_rate)
