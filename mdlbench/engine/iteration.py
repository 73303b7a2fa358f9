"""One iteration of every network. It is EM, with an E-step and an M-step for each layer.

    statistics = collect(plan, block, state)    # the E-step of a block of rows
    statistics = merge(first, second)           # in any order, over any split of the rows
    state = update(plan, statistics, state)     # the E-step of the cells, and the M-step of all layers

Rows have *responsibilities* to the cells of layer 1. Cells have *links* to their parents in the layer above. The M-step
*relocates* each cell to the point that best balances the pull of its children against that of its parents.
`depth` counts layers from 0.
"""

from mdlbench.arrays import Array, namespace, ratio, trees
from mdlbench.data.blocks import Block, Blocks
from mdlbench.engine.assigning import EMPTY, assign_to_layer, dropout_rate
from mdlbench.engine.links import LINKS
from mdlbench.engine.links.base import Links
from mdlbench.engine.plan import Plan
from mdlbench.engine.state import State, Statistics, sum_over_rows
from mdlbench.families.base.geometry import Cells, Side
from mdlbench.model.model import Layer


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
    responsibilities, cost = assign_to_layer(plan, state, 0, scored.scores, block.weights, block.positions[:, None])
    return Statistics(cost, responsibilities.sum(-1), scored.collect(responsibilities))


def merge(first: Statistics, second: Statistics) -> Statistics:
    return trees.total(first, second)


def update(plan: Plan, statistics: Statistics, state: State, rate: Array | None = None) -> State:
    """Finish an iteration, given the statistics of all rows.

    With a `(fits, cells)` rate, the statistics are an estimate from some of the rows, and cells go only that share of
    the way to it.
    """
    xp = namespace(state.cost)
    mass = xp.where(statistics.mass > EMPTY, statistics.mass, 0)
    # Where the rows alone would put the cells of layer 1: the M-step of a flat mixture.
    pull_of_rows = Side(mass, plan.family.m_step(statistics.sums, mass, state.layers[0].cells, state.blur))
    if rate is not None:
        mass, cells = _part_way(plan, state.layers[0], pull_of_rows, rate)
        pull_of_rows = Side(ratio(mass, rate), cells)  # heavier, so that the parents' pull is cut by the rate too
    cell_cost, links = link_cells(plan, state)
    layers = LINKS[plan.link].relocate_layers(plan, state, pull_of_rows, mass, links)

    cost = (statistics.cost + cell_cost) / mass.sum(-1)
    converged = xp.abs(cost - state.cost) < state.settings.tol
    if plan.has_dropout:
        converged &= dropout_rate(state) == 0
    history = xp.where(xp.arange(plan.history) == state.iterations[:, None], cost[:, None], state.history)
    return State(state.settings, state.blur, layers, cost, state.iterations + 1, converged, history)


def link_cells(plan: Plan, state: State) -> tuple[Array, Links]:
    """The E-step of the cells: their `(fits,)` cost, and the `(fits, parents, children)` links above each layer.

    A `Model` keeps the transposes of these links.
    """
    return LINKS[plan.link].link_cells(plan, state)


def _part_way(plan: Plan, old: Layer, new: Side, rate: Array) -> tuple[Array, Cells]:
    """Step layer 1's mean parameters towards new cells, along the natural gradient. Return masses and cells."""
    xp = namespace(rate)
    old_mass = (1 - rate) * old.weights * new.weight.sum(-1, keepdims=True)
    masses = xp.stack([old_mass, rate * new.weight], axis=2)
    mixing = ratio(masses, masses.sum(2, keepdims=True), 0.5)[:, :, None]
    before = plan.family.bare(old.learned.rows if old.learned else old.cells)
    pairs = trees.apply(lambda *pair: xp.stack(pair, axis=2), before, plan.family.bare(new.point))
    mean_rate = (rate * old.weights).sum(-1, keepdims=True)
    return masses.sum(2), plan.family.interpolate(pairs, mixing, mean_rate)
