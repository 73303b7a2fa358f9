"""Taking a fitted network further: its state again, the statistics of more rows, and a step of online learning."""

from dataclasses import replace
from functools import reduce

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.geometry.observer import Rows
from mdlbench.network.blocks import Tables, in_fitted_units, lay_out
from mdlbench.network.density import cancels
from mdlbench.network.driver import collect_all, record
from mdlbench.network.fitted import FittedNetwork, Footing
from mdlbench.network.iteration import LINKS, link_cells, merge, update
from mdlbench.network.links import Neighbours
from mdlbench.network.problem import Plan, Settings, State, Statistics

_ROWS_A_CELL = 256  # what a network counts for, if it does not say
# Rows count in proportion to this power of their place in the stream, less 1. More would forget a poor start sooner,
# and leave more noise.
FORGETTING = 6


def rows_so_far(network: FittedNetwork) -> float:
    """The weight of the rows that a network stands for."""
    return network.footing.mass.item() if network.footing else _ROWS_A_CELL * network.layers[0].weights.shape[1]


def with_footing(network: FittedNetwork, settings: Settings) -> FittedNetwork:
    """A network from parameters or from an old file takes its footing from draws of its own."""
    if network.footing is not None:
        return network
    counts = np.full(network.layers[0].weights.shape[1], _ROWS_A_CELL)
    drawn = in_fitted_units(network.density.sample(counts, np.random.default_rng(0)).T[None], network.scaling)
    links = (network.layers[0].weights.T * np.eye(len(counts)) * len(counts)).repeat(counts, 1)
    blur = NUMPY.run(network.observer.begin, (), Rows(drawn), links[None, None], settings.blur, False)[1]
    unit = np.ones_like(network.scaling[1])
    return network._replace(footing=Footing(blur, unit, unit > 0, np.array([float(counts.sum())])))


def resumed(plan: Plan, network: FittedNetwork, settings: Settings) -> tuple[Plan, State]:
    """The state of a lone fit, and the plan for its next iteration. Dropout belongs to the start."""
    assert network.footing is not None
    plan = replace(plan, drops_links=False, history=0)
    plan = plan.precise() if np.any(cancels(plan.observer, network.layers[0].cells, plan.dtype)) else plan
    given = network.layers, network.links, network.footing.blur, network.footing.unit, np.full(1, np.inf)
    (first, *upper), links, blur, unit, cost = trees.cast(given, plan.dtype)
    layers = [first._replace(cells=plan.observer.prepare(first.cells))]
    state = State(
        settings._replace(unit=unit), blur, (), cost, np.zeros(1, int), np.zeros(1, bool), cost[:, None][:, :0]
    )
    for layer, upward in zip(upper, links, strict=True):
        layer = LINKS[plan.link].prepare(plan, layer._replace(cells=plan.family.prepare(layer.cells)))
        if layer.diagonal is not None:  # which is not recorded, since the children decide it
            moved = LINKS[plan.link].relocate(plan, state, layer, Neighbours(upward.mT, layers[-1]), None)
            layer = layer._replace(diagonal=moved.diagonal)
        layers.append(layer)
    return plan, state._replace(layers=tuple(layers))


def recorded(plan: Plan, state: State, before: FittedNetwork) -> FittedNetwork:
    """The network of this state, with the history and footing of the one `before`."""
    assert before.footing is not None
    ended = record(plan, before.scaling, *before.footing[2:], state, link_cells(plan, state)[1], before.start_costs)
    return ended._replace(history=before.history, iterations=before.iterations, converged=before.converged)


def statistics_of(plan: Plan, state: State, tables: Tables, backend: Backend) -> Statistics:
    """In float64. Rows are laid out a piece at a time, so that the table is not copied."""
    rows, width = tables.numbers.shape[1:]
    size = max(backend.PIECE_NUMBERS // width // 1024, 1) * 1024

    def of_piece(first: int) -> Statistics:
        blocks = lay_out(plan, tables.some(np.s_[first : first + size]), backend)
        return trees.cast(backend.run(collect_all, (plan,), blocks, state, heavy=True), float)

    return reduce(merge, backend.each(of_piece, range(0, rows, size)))


def stepped(
    plan: Plan, network: FittedNetwork, settings: Settings, tables: Tables, count: float, backend: Backend
) -> FittedNetwork:
    """After one step of stepwise EM (Cappé and Moulines, 2009) towards these rows, as if all so far were like them.

    `count` is the weight of all rows, these included. The plan must be in float64, or the rounding of many small steps
    would add up.
    """
    footing = network.footing
    assert footing is not None
    mass, added = np.array([count]), tables.weights.sum(1)
    old_share = min((footing.mass / mass).item(), 1)
    # The "auto" blur of discrete columns is worth one row.
    blur = plan.observer.faded(footing.blur, old_share) if np.isnan(settings.blur).all() else footing.blur
    plan, state = resumed(plan, network := network._replace(footing=footing._replace(blur=blur, mass=mass)), settings)
    statistics = trees.scale(mass / added, statistics_of(plan, state, tables, backend))
    rate = np.full_like(statistics.mass, -np.expm1(FORGETTING * np.log1p(-added / mass)).item())
    state = update(plan, statistics, state, rate)
    network = network._replace(history=state.cost[None], iterations=state.iterations)
    return recorded(plan, state, network._replace(converged=state.converged))
