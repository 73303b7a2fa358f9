"""Taking a fitted model further: its state again, the statistics of more rows, an online step, and refits."""

from dataclasses import replace
from functools import reduce

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY, choose_backend
from mdlbench.arrays.protocol import Backend
from mdlbench.data.blocks import lay_out
from mdlbench.data.data import Data
from mdlbench.engine.converge import batch_size, to_model
from mdlbench.engine.iteration import collect_all, link_cells, merge, step, update
from mdlbench.engine.links import LINKS
from mdlbench.engine.plan import Plan, Settings, plan_for, settings_for
from mdlbench.engine.spec import Spec
from mdlbench.engine.state import State, Statistics
from mdlbench.families.base.family import Blur
from mdlbench.families.base.geometry import Cells
from mdlbench.families.base.rows import Rows
from mdlbench.model.mixture import Mixture, cancels
from mdlbench.model.model import Continuation, Layer, Model

_ROWS_A_CELL = 256  # what a model counts for, if it does not say
# Online, rows count in proportion to this power of their place in the stream, less 1. More would forget a poor start
# sooner, and leave more noise.
FORGETTING = 6


def rows_so_far(model: Model) -> float:
    """The weight of the rows that a lone model stands for."""
    return model.continuation.mass.item() if model.continuation else _ROWS_A_CELL * model.widths[0]


def _blur_for(mixture: Mixture, settings: Settings) -> Blur:
    """That of a start from a lone mixture's own draws."""
    cells = mixture.width
    counts = np.full(cells, _ROWS_A_CELL)
    drawn = mixture.scaling.apply(mixture.sample(counts, np.random.default_rng(0)).T[None])
    responsibilities = (mixture.weights.T * np.eye(cells) * cells).repeat(counts, 1)
    start = mixture.schema.family.start
    _, blur = NUMPY.run(start, (), Rows(drawn), responsibilities[None, None], settings.blur, False)
    return blur


def continuation_of(model: Model, settings: Settings) -> Continuation:
    """A model from given parameters, or from a file that holds none, gets one from draws of its own."""
    if model.continuation is not None:
        return model.continuation
    ones = np.ones_like(model.scaling.scale)
    return Continuation(_blur_for(model.mixture, settings), ones, ones > 0, np.array([float(rows_so_far(model))]))


def _resumed(plan: Plan, settings: Settings, blur: Blur, layers: tuple[Layer, ...]) -> tuple[Plan, State]:
    """The state of a lone fit that has these layers, and the plan with the arithmetic that its cells need."""
    first, *upper = layers
    cells = plan.family.prepare(first.cells)
    if np.any(cancels(plan.family, cells, plan.dtype)):
        plan = plan.precise()
    return plan, State(
        settings=settings,
        blur=blur,
        layers=(first._replace(cells=plan.family.prepare_for_rows(cells)), *upper),
        cost=np.full(1, np.inf, plan.dtype),
        iterations=np.zeros(1, int),
        converged=np.zeros(1, bool),
        history=np.zeros((1, 0), plan.dtype),
    )


def to_state(plan: Plan, model: Model, settings: Settings) -> tuple[Plan, State]:
    """Return the plan for a lone model's next iteration, and its state. Dropout belongs to the start, and is over."""
    assert model.continuation is not None
    plan = replace(plan, has_dropout=False, history=0)
    layers, all_links, continuation = trees.cast((model.layers, model.links, model.continuation), plan.dtype)
    plan, state = _resumed(plan, settings._replace(unit_variance=continuation.unit_variance), continuation.blur, layers)
    return plan, state._replace(layers=LINKS[plan.link].resume(plan, state, tuple(links.mT for links in all_links)))


def moved_to(plan: Plan, state: State, before: Model) -> Model:
    """Return the model of this state, with the history of the one `before`."""
    assert before.continuation is not None
    _, links = link_cells(plan, state)
    model = to_model(plan, before.schema, before.scaling, state, links, before.continuation)
    return model._replace(outcome=before.outcome._replace(collapsed=model.outcome.collapsed, sound=model.outcome.sound))


def statistics_of(plan: Plan, state: State, data: Data, backend: Backend) -> Statistics:
    """Collect them in float64. Rows are laid out a piece at a time, so that the table is not copied."""
    size = max(backend.PIECE_NUMBERS // plan.family.width // 1024, 1) * 1024

    def of_piece(first: int) -> Statistics:
        blocks = lay_out(data.take(np.s_[first : first + size]), plan.dtype, backend)
        return trees.cast(backend.run(collect_all, (plan,), blocks, state, heavy=True), float)

    return reduce(merge, backend.each(of_piece, range(0, data.rows, size)))


def online_step(spec: Spec, model: Model, numbers: np.ndarray, weights: np.ndarray, total_weight: float) -> Model:
    """Take one step of stepwise EM (Cappé and Moulines, 2009) towards these rows, as if all so far were like them.

    `total_weight` is that of all rows so far, with these. The step is in float64, or the rounding of many would add up.
    """
    ones = np.ones_like(model.scaling.scale)
    data = Data(model.schema, numbers[None], weights[None], model.scaling, ones, ones > 0, standardize=True)
    spec = replace(spec, dtype="float64")
    plan, settings = plan_for([spec], model.schema), settings_for([spec], data, np.zeros(1, int))
    mass, added = np.array([total_weight]), data.weights.sum(1)
    continuation = continuation_of(model, settings)
    if spec.blur is None:  # the "auto" blur of discrete columns is worth one row, so it fades as rows come
        old_share = min((continuation.mass / mass).item(), 1)
        continuation = continuation._replace(blur=plan.family.fade_blur(continuation.blur, old_share))
    model = model._replace(continuation=continuation._replace(mass=mass))

    plan, state = to_state(plan, model, settings)
    statistics = trees.scale(mass / added, statistics_of(plan, state, data, choose_backend(spec.backend)))
    rate = -np.expm1(FORGETTING * np.log1p(-added / mass)).item()
    state = update(plan, statistics, state, np.full_like(statistics.mass, rate))
    model = model.with_outcome(history=state.cost[None], iterations=state.iterations, converged=state.converged)
    return moved_to(plan, state, model)


def refit_flat(mixture: Mixture, data: Data, iterations: int) -> Mixture:
    """Go on from a lone mixture by plain EM, once for each row of the data's weights."""
    spec = Spec((mixture.width,), keeps_history=False)
    plan, settings = plan_for([spec], mixture.schema), settings_for([spec], data, np.zeros(1, int))
    layer = Layer(mixture.weights, mixture.cells)
    plan, lone = NUMPY.run(_resumed, (plan,), settings, _blur_for(mixture.without_tails(), settings), (layer,))

    def refit(weights: np.ndarray) -> tuple[np.ndarray, Cells]:
        blocks = lay_out(data.reweighted(weights), plan.dtype, NUMPY)
        state = trees.take(lone, np.zeros(len(weights), int))
        for _ in range(iterations):
            state = NUMPY.run(step, (plan,), blocks, state)
        return state.layers[0].weights, plan.family.bare(state.layers[0].cells)

    size = batch_size(plan, data.rows, extra_numbers=0, shares_rows=False)
    batches = [data.weights[first : first + size] for first in range(0, len(data.weights), size)]
    weights, cells = trees.join(list(NUMPY.each(refit, batches)))
    return mixture._replace(weights=weights, cells=cells)
