"""The one way to fit networks: a batch of them, from the start to convergence, on either back end."""

import gc
import math
from dataclasses import replace

import numpy as np

from mdlbench.arrays import Array, namespace, shares, trees
from mdlbench.arrays.backends import NUMPY, backend_of
from mdlbench.arrays.protocol import Backend
from mdlbench.network.assignment import cheapest
from mdlbench.network.blocks import Scaling, Tables, lay_out, row_numbers, sweep
from mdlbench.network.density import cancels
from mdlbench.network.fitted import FittedNetwork, Footing
from mdlbench.network.iteration import collect, link_cells, merge, update
from mdlbench.network.problem import Blocks, Layer, Plan, Settings, State, Statistics
from mdlbench.network.sampling import Sampler, sample_size, sampler, start_draws
from mdlbench.network.start import init, repeated

_LARGEST_BATCH, _NUMBERS_A_BATCH, _MANY_ROWS = 512, 2**22, 2**16
_FINER, LONGER = 1000, 5  # a last run's `tol` and `max_iter`
_FADED_SHARE = 1e-3
_RESOLUTION = 1e9  # costs that differ by rounding alone must tie


def _working_numbers(plan: Plan, rows: int, shares_rows: bool = False) -> int:
    """Of each fit. Fits that share their rows also share the work of expanding them."""
    each = row_numbers(plan.observer, plan.widths[0]) - shares_rows * plan.observer.footprint()[0]
    return rows * each + 4 * sum(plan.widths) * plan.family.dimension


def batch_size(plan: Plan, rows: int, held: int = 0, shares_rows: bool = False) -> int:
    """How many fits to make at once, if each also holds this many numbers: a power of two."""
    room = _NUMBERS_A_BATCH / max(plan.restarts * _working_numbers(plan, rows, shares_rows), held)
    return min(2 ** int(math.log2(max(room, 1))), _LARGEST_BATCH)


def collect_all(plan: Plan, blocks: Blocks, state: State) -> Statistics:
    return sweep(plan, blocks, lambda block: collect(plan, block, state), merge)


def step(plan: Plan, blocks: Blocks, state: State) -> State:
    return update(plan, collect_all(plan, blocks, state), state)


def _run(plan: Plan, blocks: Blocks, state: State, fits: int) -> State:
    xp, blocks = namespace(state.cost), repeated(blocks, fits, len(state.cost) // fits)

    # The settings and the blur never change, so they stay out of what the loop carries.
    def going(given: tuple, rest: tuple) -> Array:
        state = State(*given[1:], *rest)
        return ~state.converged & (state.iterations < state.settings.max_iter) & ~xp.isnan(state.cost)

    def advance(given: tuple, rest: tuple) -> tuple:
        return step(plan, given[0], State(*given[1:], *rest))[2:]

    shares_rows = all(len(block.rows.values) == 1 and block.rows.gaps is None for block in blocks)
    numbers = _working_numbers(plan, sum(block.weights.shape[1] for block in blocks), shares_rows)
    rest: tuple = backend_of(state.cost).loop_each(going, advance, (blocks, *state[:2]), state[2:], numbers)
    return State(*state[:2], *rest)


def _last_run(plan: Plan, blocks: Blocks, state: State, fits: int) -> State:
    """Finalists that converged go on to a far finer tolerance, since a fit that crawls over a plateau seems to."""
    xp, costs = namespace(state.cost), state.cost.reshape(fits, -1)
    ranks = xp.argsort(xp.round(costs * _RESOLUTION), axis=1, stable=True)[:, : plan.finalists]
    state = trees.take(state, (ranks + plan.restarts * np.arange(fits)[:, None]).reshape(-1))
    settings, onward = state.settings, state.converged
    tol = xp.maximum(settings.tol / _FINER, 64 * xp.finfo(costs.dtype).eps)
    max_iter = settings.max_iter * xp.where(onward, LONGER, 1)
    settings = settings._replace(tol=xp.minimum(tol, settings.tol), max_iter=max_iter)
    blur = plan.observer.faded(state.blur, _FADED_SHARE) if plan.fades_blur else state.blur
    cost = xp.where(onward, xp.inf, state.cost)
    again = state._replace(settings=settings, blur=blur, cost=cost, converged=xp.zeros_like(onward))
    ended = _run(plan, blocks, again, fits)
    return ended._replace(converged=ended.converged | state.converged)


def _converge(
    plan: Plan, blocks: Blocks, sample: Blocks | None, settings: Settings
) -> tuple[State, tuple[Array, ...], Array]:
    """Each fit's cheapest restart, its links between layers, and the costs of all its restarts."""
    fits, state = len(settings.tol), init(plan, sample or blocks, settings)
    blocks = tuple(block._replace(links=None) for block in blocks)
    state = _run(plan, blocks, state, fits)
    start_costs = state.cost.reshape(fits, -1)
    if plan.finalists:
        state = _last_run(plan, blocks, state, fits)
    if (rivals := len(state.cost) // fits) > 1:
        state = trees.take(state, cheapest(state.cost.reshape(fits, -1)) + rivals * np.arange(fits))
    return state, link_cells(plan, state)[1], start_costs


def record(
    plan: Plan,
    scaling: Scaling,
    varying: Array,
    mass: Array,
    state: State,
    upward: tuple[Array, ...],
    start_costs: Array | None,
) -> FittedNetwork:
    """Without the spare room, and in float64."""
    used = [np.s_[:width] for width in state.settings.cells.max(0)]
    layers = [trees.take(layer, np.s_[:, cells]) for layer, cells in zip(state.layers, used, strict=True)]
    links = tuple(each.mT[:, used[depth], used[depth + 1]] for depth, each in enumerate(upward))
    head, (weights, cells, *_) = plan.observer.parts[0], layers[0]
    collapsed = head.collapsed(cells[0], state.blur[0], varying[:, : head.family.width]) & (weights > 0)
    sound = np.isfinite(state.cost) & ~cancels(plan.observer, cells, plan.dtype)
    bare = tuple(Layer(layer.weights, plan.family.bare(layer.cells), dof=layer.dof) for layer in layers)
    kept = bare, links, state.history, start_costs, state.blur, state.settings.unit
    bare, links, history, start_costs, blur, unit = trees.cast(kept, float)
    if plan.dtype == "float32":
        bare = tuple(layer._replace(weights=shares(layer.weights)) for layer in bare)
        links = tuple(map(shares, links))
    footing = Footing(blur, unit, np.broadcast_to(varying, unit.shape), np.broadcast_to(mass, len(unit)))
    ending = state.iterations, state.converged, collapsed, sound, start_costs, footing
    return FittedNetwork(plan.observer, scaling, bare, links, history, *ending)


def fit_networks(
    plan: Plan,
    tables: Tables,
    settings: Settings,
    backend: Backend,
    links: np.ndarray | None = None,
    draw: Sampler | None = None,
) -> FittedNetwork:
    """A network for each entry of `settings`. `links`, as in a `Block`, replace the k-means start of layer 1.

    A long table starts from a sample of its rows, or from one that `draw` gives.
    """
    rows = tables.numbers.shape[1]
    (draws, offsets), size = start_draws(plan, settings.seed, rows), sample_size(plan, rows)
    sample = None
    if size and links is None:
        sample = lay_out(plan, (draw or sampler(plan, tables))(offsets, size), backend)
    if not backend.COMPILES:  # spare room only serves to share compiled code
        plan = replace(plan, widths=tuple(settings.cells.max(0).tolist()))
    draws = tuple(each[:, :, :width] for each, width in zip(draws, plan.widths, strict=True))
    blocks = lay_out(plan, tables, backend, links)

    def attempt(plan: Plan, max_iter: np.ndarray) -> FittedNetwork:
        arrays = blocks, sample, settings._replace(draws=draws, max_iter=max_iter)
        ended = backend.run(_converge, (plan,), *arrays, heavy=rows >= _MANY_ROWS)
        return NUMPY.run(record, (plan, tables.scaling, tables.varying, tables.weights.sum(1)), *ended)

    fitted = attempt(plan, settings.max_iter)
    if not fitted.sound.all():
        again = attempt(plan.precise(), np.where(fitted.sound, 0, settings.max_iter))
        fitted = trees.select(fitted.sound, fitted, again)
    if backend.COMPILES:
        gc.collect(0)  # JAX holds on to its copy of the table until a collection
    return fitted
