"""Running a batch of fits from their starts to convergence, on either back end, and keeping each one's best restart."""

import gc
import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdlbench import progress
from mdlbench.arrays import Array, namespace, shares, trees
from mdlbench.arrays.backends import NUMPY, backend_of
from mdlbench.arrays.protocol import Backend
from mdlbench.data.blocks import Blocks, lay_out, numbers_a_row
from mdlbench.data.data import Data
from mdlbench.data.scaling import Scaling
from mdlbench.data.schema import Schema
from mdlbench.engine.iteration import link_cells, step
from mdlbench.engine.plan import LAST_RUN_ITERATIONS, Plan, Settings
from mdlbench.engine.sampling import Sampler, sampler, start_draws, start_rows, starts_on_sample
from mdlbench.engine.start import init
from mdlbench.engine.state import State, repeat_fits
from mdlbench.geometry.assignment import cheapest
from mdlbench.model.mixture import cancels
from mdlbench.model.model import Continuation, Layer, Model, Outcome

_LARGEST_BATCH = 512
_NUMBERS_A_BATCH = 2**22
_MANY_ROWS = 2**16  # from here on, running takes longer than compiling
_LAST_RUN_TOL = 1e-3  # times `tol`
_LAST_RUN_BLUR = 1e-3  # times the blur, if the plan fades it
_COST_RESOLUTION = 1e9  # costs are ranked to nine decimals, so that those which differ by rounding alone tie


class _Ending(NamedTuple):
    state: State  # of each fit's cheapest restart
    links: tuple[Array, ...]  # (fits, parents, children)
    start_costs: Array  # (fits, restarts)


def converge(
    plan: Plan,
    data: Data,
    settings: Settings,
    backend: Backend,
    responsibilities: np.ndarray | None = None,
    draw: Sampler | None = None,
) -> Model:
    """Fit a network for each entry of `settings`. Given responsibilities take the place of k-means on the rows.

    A long table starts from a sample of its rows, or from one that `draw` gives.
    """
    draws, offsets = start_draws(plan, settings.seed, data.rows)
    sample = None
    if responsibilities is None and starts_on_sample(plan, data.rows):
        sample = lay_out((draw or sampler(data))(offsets, start_rows(plan)), plan.dtype, backend)
    if not backend.COMPILES:  # spare room only serves to share compiled code
        plan = replace(plan, widths=tuple(settings.cells.max(0).tolist()))
    settings = settings._replace(
        draws=tuple(each[:, :, :width] for each, width in zip(draws, plan.widths, strict=True))
    )
    blocks = lay_out(data, plan.dtype, backend, responsibilities)

    def attempt(plan: Plan, settings: Settings) -> Model:
        ending = backend.run(_start_and_run, (plan,), blocks, sample, settings, heavy=data.rows >= _MANY_ROWS)
        continuation = Continuation(
            ending.state.blur, ending.state.settings.unit_variance, data.varying, data.weights.sum(1)
        )
        model = NUMPY.run(to_model, (plan, data.schema, data.scaling), ending.state, ending.links, continuation)
        return model.with_outcome(start_costs=ending.start_costs.astype(float))

    model = attempt(plan, settings)
    is_sound = model.outcome.sound
    if not is_sound.all():  # the fits that broke down try again, with the precise arithmetic
        again = attempt(plan.precise(), settings._replace(max_iter=np.where(is_sound, 0, settings.max_iter)))
        model = trees.select(is_sound, model, again)
    if backend.COMPILES:
        gc.collect(0)  # JAX holds on to its copy of the table until a collection
    return model


def _start_and_run(plan: Plan, blocks: Blocks, sample: Blocks | None, settings: Settings) -> _Ending:
    """All that a back end compiles."""
    fits = len(settings.tol)
    state = init(plan, sample or blocks, settings)
    blocks = tuple(block._replace(responsibilities=None) for block in blocks)
    state = _iterate(plan, blocks, state, fits)
    start_costs = state.cost.reshape(fits, -1)
    if plan.finalists:
        state = _last_run(plan, blocks, state, fits)
    rivals = len(state.cost) // fits
    if rivals > 1:
        state = trees.take(state, cheapest(state.cost.reshape(fits, -1)) + rivals * np.arange(fits))
    _, links = link_cells(plan, state)
    return _Ending(state, links, start_costs)


def _iterate(plan: Plan, blocks: Blocks, state: State, fits: int) -> State:
    """Step each restart of each fit until it converges, runs out of iterations, or breaks down."""
    xp = namespace(state.cost)
    blocks = repeat_fits(blocks, fits, len(state.cost) // fits)

    # The settings and the blur never change, so they stay out of what the loop carries.
    def going(constant: tuple, changing: tuple) -> Array:
        _, settings, blur = constant
        state = State(settings, blur, *changing)
        return ~state.converged & (state.iterations < settings.max_iter) & ~xp.isnan(state.cost)

    def advance(constant: tuple, changing: tuple) -> tuple:
        blocks, settings, blur = constant
        if xp is np:  # JAX comes here only as it compiles
            progress.count("iterations")
        return step(plan, blocks, State(settings, blur, *changing))[2:]

    shares_rows = all(len(block.rows.values) == 1 and block.rows.missing is None for block in blocks)
    numbers = _working_numbers(plan, sum(block.weights.shape[1] for block in blocks), shares_rows)
    constant = blocks, state.settings, state.blur
    changing: tuple = backend_of(state.cost).loop_each(going, advance, constant, state[2:], numbers)
    return State(state.settings, state.blur, *changing)


def _last_run(plan: Plan, blocks: Blocks, state: State, fits: int) -> State:
    """Keep each fit's finalists. Those that converged go on to a far finer tolerance, as they may be on a plateau."""
    xp = namespace(state.cost)
    costs = state.cost.reshape(fits, -1)
    finalists = xp.argsort(xp.round(costs * _COST_RESOLUTION), axis=1, stable=True)[:, : plan.finalists]
    state = trees.take(state, (finalists + plan.restarts * np.arange(fits)[:, None]).reshape(-1))
    settings, had_converged = state.settings, state.converged
    finer_tol = xp.maximum(settings.tol * _LAST_RUN_TOL, 64 * xp.finfo(costs.dtype).eps)
    settings = settings._replace(
        tol=xp.minimum(finer_tol, settings.tol),
        max_iter=settings.max_iter * xp.where(had_converged, LAST_RUN_ITERATIONS, 1),
    )
    state = state._replace(
        settings=settings,
        blur=plan.family.fade_blur(state.blur, _LAST_RUN_BLUR) if plan.fades_blur else state.blur,
        cost=xp.where(had_converged, xp.inf, state.cost),
        converged=xp.zeros_like(had_converged),
    )
    state = _iterate(plan, blocks, state, fits)
    return state._replace(converged=state.converged | had_converged)


def to_model(
    plan: Plan, schema: Schema, scaling: Scaling, state: State, links: tuple[Array, ...], continuation: Continuation
) -> Model:
    """Keep a state and its `(fits, parents, children)` links, without their spare room or caches, in float64."""
    used = [np.s_[:width] for width in state.settings.cells.max(0)]
    layers = tuple(trees.take(layer, np.s_[:, cells]) for layer, cells in zip(state.layers, used, strict=True))
    links = tuple(
        each.mT[:, children, parents] for each, (children, parents) in zip(links, pairwise(used), strict=True)
    )
    first = layers[0]
    collapsed = plan.family.collapsed(first.cells, state.blur, continuation.varying) & (first.weights > 0)
    sound = np.isfinite(state.cost) & ~cancels(plan.family, first.cells, plan.dtype)

    layers = tuple(Layer(layer.weights, plan.family.bare(layer.cells), learned=layer.learned) for layer in layers)
    layers, links, history, continuation = trees.cast((layers, links, state.history, continuation), float)
    if plan.dtype == "float32":  # so that they sum to 1 in float64 too
        layers = tuple(map(_with_exact_shares, layers))
        links = tuple(map(shares, links))
    continuation = continuation._replace(
        varying=np.broadcast_to(continuation.varying, continuation.unit_variance.shape),
        mass=np.broadcast_to(continuation.mass, len(sound)),
    )
    outcome = Outcome(history, state.iterations, state.converged, collapsed, sound)
    return Model(schema, scaling, layers, links, outcome, continuation)


def _with_exact_shares(layer: Layer) -> Layer:
    learned = layer.learned
    if learned and learned.predictive:
        learned = learned._replace(predictive=learned.predictive._replace(weights=shares(learned.predictive.weights)))
    return layer._replace(weights=shares(layer.weights), learned=learned)


def _working_numbers(plan: Plan, rows: int, shares_rows: bool) -> int:
    """How many numbers one restart works on. Fits that share their rows also share the work of expanding them."""
    row_numbers = numbers_a_row(plan.family, plan.widths[0])
    if shares_rows:
        row_numbers -= plan.family.footprint()[0]
    return rows * row_numbers + 4 * sum(plan.widths) * plan.family.dimension


def batch_size(plan: Plan, rows: int, extra_numbers: int, shares_rows: bool) -> int:
    room = _NUMBERS_A_BATCH / max(plan.restarts * _working_numbers(plan, rows, shares_rows), extra_numbers)
    return min(2 ** int(math.log2(max(room, 1))), _LARGEST_BATCH)
