"""Taking a fitted model further: its state again, the statistics of more rows, and a step of online learning."""

from dataclasses import replace
from functools import reduce

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY, choose_backend
from mdlbench.arrays.protocol import Backend
from mdlbench.data.blocks import lay_out
from mdlbench.data.data import Data
from mdlbench.engine.converge import to_model
from mdlbench.engine.iteration import collect_all, link_cells, merge, update
from mdlbench.engine.links import LINKS
from mdlbench.engine.plan import Plan, Settings, plan_for, settings_for
from mdlbench.engine.spec import Spec
from mdlbench.engine.state import State, Statistics
from mdlbench.families.base.rows import Rows
from mdlbench.model.mixture import cancels
from mdlbench.model.model import Continuation, Model

_ROWS_A_CELL = 256  # what a model counts for, if it does not say
# Online, rows count in proportion to this power of their place in the stream, less 1. More would forget a poor start
# sooner, and leave more noise.
FORGETTING = 6


def rows_so_far(model: Model) -> float:
    """The weight of the rows that a lone model stands for."""
    return model.continuation.mass.item() if model.continuation else _ROWS_A_CELL * model.widths[0]


def continuation_of(model: Model, settings: Settings) -> Continuation:
    """A model from given parameters, or from a file that holds none, gets one from draws of its own."""
    if model.continuation is not None:
        return model.continuation
    cells = model.widths[0]
    counts = np.full(cells, _ROWS_A_CELL)
    drawn = model.scaling.apply(model.mixture.sample(counts, np.random.default_rng(0)).T[None])
    responsibilities = (model.layers[0].weights.T * np.eye(cells) * cells).repeat(counts, 1)
    _, blur = NUMPY.run(model.schema.family.start, (), Rows(drawn), responsibilities[None, None], settings.blur, False)
    ones = np.ones_like(model.scaling.scale)
    return Continuation(blur, ones, ones > 0, np.array([float(counts.sum())]))


def to_state(plan: Plan, model: Model, settings: Settings) -> tuple[Plan, State]:
    """Return the plan for a lone model's next iteration, and its state. Dropout belongs to the start, and is over."""
    assert model.continuation is not None
    plan = replace(plan, has_dropout=False, history=0)
    (first, *upper), all_links, continuation = trees.cast((model.layers, model.links, model.continuation), plan.dtype)
    cells = plan.family.prepare(first.cells)
    if np.any(cancels(plan.family, cells, plan.dtype)):
        plan = plan.precise()
    state = State(
        settings=settings._replace(unit_variance=continuation.unit_variance),
        blur=continuation.blur,
        layers=(first._replace(cells=plan.family.prepare_for_rows(cells)), *upper),
        cost=np.full(1, np.inf, plan.dtype),
        iterations=np.zeros(1, int),
        converged=np.zeros(1, bool),
        history=np.zeros((1, 0), plan.dtype),
    )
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
