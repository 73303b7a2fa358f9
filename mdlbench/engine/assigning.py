"""Assigning rows to cells, and cells to parents, with dropout; and making a relocated layer ready for that."""

from mdlbench.arrays import Array, namespace
from mdlbench.arrays.draws import uniform
from mdlbench.engine.plan import Plan, Settings
from mdlbench.engine.state import State, in_use
from mdlbench.geometry.assignment import assign, drop
from mdlbench.model.model import Layer

DROPOUT_ITERATIONS = 20
EMPTY = 1e-20  # less mass than this is too little to divide by


def assign_to_layer(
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
        forbidden = draws < dropout_rate(state)[:, None, None]
        assignments, _ = assign(drop(scores, forbidden), plan.max_parents, weights[:, None])
    return assignments, (costs * weights).sum(-1)


def link_to_parents(plan: Plan, state: State, depth: int, costs: Array) -> tuple[Array, Array]:
    """Link the cells at this depth upward, given `(fits, parents, children)` costs. Also return their total cost."""
    xp = namespace(costs)
    scores = xp.log(state.layers[depth + 1].weights)[..., None] - costs
    counts_once = in_use(plan, state.settings, depth)  # a cell counts once, however many rows it holds
    links, cost = assign_to_layer(plan, state, depth + 1, scores, counts_once, xp.arange(plan.widths[depth]))
    return xp.where(links > EMPTY, links, 0), cost


def dropout_rate(state: State) -> Array:
    """Dropout fades to nothing, so that the fit ends on ordinary iterations and can converge."""
    xp = namespace(state.iterations)
    span = xp.minimum(DROPOUT_ITERATIONS, state.settings.max_iter // 2)
    return state.settings.dropout * xp.maximum(span - state.iterations, 0) / xp.maximum(span, 1)


def layer_weights(plan: Plan, settings: Settings, depth: int, mass: Array) -> Array:
    """The weights of cells whose children have this `(fits, cells)` mass."""
    if depth > 0 and not plan.learns_upper_weights:
        mass = in_use(plan, settings, depth)
    return mass / mass.sum(-1, keepdims=True)


def settle(plan: Plan, settings: Settings, depth: int, layer: Layer) -> Layer:
    """Make a layer, whose weights are still its masses, ready for the next iteration."""
    prepare = plan.family.prepare if depth else plan.family.prepare_for_rows
    return layer._replace(weights=layer_weights(plan, settings, depth, layer.weights), cells=prepare(layer.cells))
