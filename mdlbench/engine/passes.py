"""Fitting a long table in few passes over its rows.

The fit first converges on a sample. Each pass is then one exact iteration, followed by an *extrapolation*: some cheap
iterations on fresh samples. The next pass shows whether that helped.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY, choose_backend
from mdlbench.arrays.draws import uniform
from mdlbench.arrays.protocol import Backend
from mdlbench.arrays.workers import taking_threads_from_blas
from mdlbench.data.blocks import Blocks, lay_out
from mdlbench.data.data import Data
from mdlbench.data.schema import Schema
from mdlbench.engine.continuing import moved_to, statistics_of, to_state
from mdlbench.engine.converge import converge
from mdlbench.engine.iteration import collect_all, link_cells, update
from mdlbench.engine.plan import Plan, Settings
from mdlbench.engine.sampling import Sampler, sampler, start_rows
from mdlbench.engine.spec import Spec
from mdlbench.engine.state import State, Statistics
from mdlbench.model.model import Model
from mdlbench.progress import count

# In multiples of `start_rows`:
_LONG_TABLE = 32
_FIRST_SAMPLE = 8
_FEWEST_LONG_ROWS = 2**18
_FIRST_SAMPLE_TOL = 30  # times `tol`, which is fine enough for a sample

_EXTRAPOLATION_RATES = (1,) * 13 + (1 / 2, 1 / 3, 1 / 4)  # one for each iteration; the last ones average the noise out
_STEADYING_ROWS = 32  # a cell that a sample reaches with so many rows moves at half the rate
_GAIN_SAMPLES = 8

Pass = Callable[[Plan, State], Statistics]  # collects the statistics of all rows


class Progress(NamedTuple):
    """All that is carried from one pass to the next."""

    model: Model  # as the last pass left it
    ahead: Model  # what the next pass tries: that model, or its extrapolation
    iterations: np.ndarray  # how many lead from the last cost in the history to that of `ahead`
    extrapolates: np.ndarray  # False once an extrapolation has failed

    @classmethod
    def plain(cls, model: Model, extrapolates: bool) -> "Progress":
        """The next pass goes on from this model itself."""
        return cls(model, model, np.array(1), np.array(extrapolates))

    @classmethod
    def starting(cls, model: Model, data: Data) -> "Progress":
        """From the fit of a sample of these rows."""
        assert model.continuation is not None
        model = model._replace(continuation=model.continuation._replace(mass=data.weights.sum(1)))
        model = model.with_outcome(history=np.empty((1, 0)), iterations=np.zeros(1, int), converged=np.zeros(1, bool))
        return cls.plain(model, extrapolates=True)


def backend_for_passes(spec: Spec, schema: Schema, rows: int) -> Backend:
    return choose_backend(spec.backend, 1, rows, spec.layers[0], schema.family.coupled, few_passes=True)


def is_long(plan: Plan, rows: int) -> bool:
    """Whether extrapolating repays its cost."""
    return _can_extrapolate(plan) and rows >= max(_FEWEST_LONG_ROWS, _LONG_TABLE * start_rows(plan))


def first_sample(plan: Plan, seed: np.ndarray, draw: Sampler) -> Data:
    """The rows on which the fit converges before its first pass."""
    return draw(uniform(seed, np.zeros(1, int), np.array([-1])), _FIRST_SAMPLE * start_rows(plan))


def fit_long(plan: Plan, data: Data, settings: Settings, backend: Backend) -> Model:
    """One fit of a long table in memory."""
    draw = sampler(data)
    rough = settings._replace(tol=_FIRST_SAMPLE_TOL * settings.tol)
    start = converge(plan, first_sample(plan, settings.seed, draw), rough, NUMPY, draw=draw)
    if not start.outcome.sound[0]:
        return start
    over_all = partial(statistics_of, data=data, backend=backend)
    *_, last = make_passes(plan, settings, over_all, draw, Progress.starting(start, data))
    return last.model


def make_passes(
    plan: Plan, settings: Settings, over_all: Pass, draw: Sampler, progress: Progress
) -> Iterator[Progress]:
    """Give the progress at the outset, and after each pass. Only `over_all` and `draw` see the rows."""
    yield progress
    while _goes_on(progress.model, settings):
        with taking_threads_from_blas():
            progress = NUMPY.run(_after_pass, (plan, settings, over_all, draw), progress)
        count("passes")
        yield progress


def _goes_on(model: Model, settings: Settings) -> bool:
    outcome = model.outcome
    has_ended = outcome.converged[0] or outcome.iterations[0] >= settings.max_iter[0]
    return not has_ended and bool(np.isfinite(outcome.history).all())


def _can_extrapolate(plan: Plan) -> bool:
    """With more parameters than a sample has rows, its noise would hide what remains to be gained."""
    return plan.widths[0] * plan.family.dimension <= start_rows(plan)


def _after_pass(plan: Plan, settings: Settings, over_all: Pass, draw: Sampler, progress: Progress) -> Progress:
    outcome, extrapolates = progress.model.outcome, bool(progress.extrapolates)
    passes_made = int(outcome.iterations[0])
    plan, anchor = to_state(plan, progress.ahead, settings)
    statistics = trees.cast(over_all(plan, anchor), plan.dtype)
    state = update(plan, statistics, anchor)
    gain = (outcome.history[:, -1] if passes_made else np.inf) - state.cost
    if progress.iterations > 1 and not gain[0] >= 0:  # an extrapolation raised the cost: take it back, and make no more
        return Progress.plain(progress.model, extrapolates=False)

    model = moved_to(plan, state, progress.model)
    model = model.with_outcome(
        history=np.append(outcome.history, state.cost[None], 1),
        iterations=outcome.iterations + 1,
        converged=(np.abs(gain) < progress.iterations * settings.tol) & model.outcome.sound,
    )
    if not (extrapolates and _can_extrapolate(plan) and _goes_on(model, settings)):
        return Progress.plain(model, extrapolates)
    extrapolated = _extrapolate(plan, anchor, statistics, state, draw, passes_made)
    if extrapolated is None:
        return Progress.plain(model, extrapolates)

    ahead = moved_to(plan, extrapolated, model)
    if passes_made and model.outcome.sound[0] and ahead.outcome.sound[0]:
        least, most = _gain_bounds(plan, state, extrapolated, draw, passes_made)
        if max(-least, most) < sum(_EXTRAPOLATION_RATES) * settings.tol[0]:  # it takes no pass to know that this is all
            model = (ahead if least + most > 0 else model).with_outcome(converged=np.ones(1, bool))
    return Progress(model, ahead, np.array(1 + len(_EXTRAPOLATION_RATES)), progress.extrapolates)


def _offsets(state: State, stream: int, samples: int) -> list[np.ndarray]:
    return list(uniform(state.settings.seed, np.array([stream]), np.arange(samples))[:, None])


def _extrapolate(
    plan: Plan, anchor: State, of_anchor: Statistics, state: State, draw: Sampler, passes_made: int
) -> State | None:
    """Iterate on fresh samples. Return None if that breaks down.

    A sample only estimates how the statistics have changed since the `anchor`, whose own are known exactly. That takes
    most of its noise away (Chen, Zhu, Teh and Zhang, 2018).
    """
    size = start_rows(plan)
    rows_drawn = size * state.layers[0].weights

    def sample_and_correction(offset: np.ndarray) -> tuple[Blocks, Statistics]:
        blocks = lay_out(draw(offset, size), plan.dtype, NUMPY)
        return blocks, trees.subtract(of_anchor, NUMPY.run(collect_all, (plan,), blocks, anchor))

    samples = list(NUMPY.each(sample_and_correction, _offsets(state, 2 * passes_made + 1, len(_EXTRAPOLATION_RATES))))
    for rate, (blocks, correction) in zip(_EXTRAPOLATION_RATES, samples, strict=True):
        statistics = trees.total(collect_all(plan, blocks, state), correction)
        state = update(plan, statistics, state, rate * rows_drawn / (rows_drawn + _STEADYING_ROWS))
        if not all(np.isfinite(leaf).all() for leaf in trees.leaves(state.layers)):
            return None
    return state


def _gain_bounds(plan: Plan, before: State, after: State, draw: Sampler, passes_made: int) -> tuple[float, float]:
    """Bound the fall in cost by two standard errors on each side of its mean over fresh samples."""
    of_cells = link_cells(plan, before)[0] - link_cells(plan, after)[0]

    def on_sample(offset: np.ndarray) -> float:
        blocks = lay_out(draw(offset, start_rows(plan) // 2), plan.dtype, NUMPY)
        old, new = (NUMPY.run(collect_all, (plan,), blocks, state) for state in (before, after))
        return float((old.cost - new.cost + of_cells)[0] / old.mass.sum())

    gains = np.array(list(NUMPY.each(on_sample, _offsets(before, 2 * passes_made + 2, _GAIN_SAMPLES))))
    margin = 2 * gains.std(ddof=1) / _GAIN_SAMPLES**0.5
    return gains.mean() - margin, gains.mean() + margin
