"""Fitting a long table in few passes: converge on a sample, and between passes leap ahead by iterations on samples."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.draws import uniform
from mdlbench.arrays.protocol import Backend
from mdlbench.network.blocks import Tables, lay_out
from mdlbench.network.driver import collect_all, fit_networks
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.iteration import link_cells, update
from mdlbench.network.onward import recorded, resumed, statistics_of
from mdlbench.network.problem import Blocks, Plan, Settings, State, Statistics
from mdlbench.network.sampling import Sampler, sampler, start_rows

# In multiples of `start_rows`: a long table, and the sample that the fit first converges on.
_LONG, _FIRST_SAMPLE = 32, 8
_FEWEST_LONG_ROWS, _CHECKS, _STEADYING_ROWS = 2**18, 8, 32
_LEAP_RATES = (1,) * 13 + (1 / 2, 1 / 3, 1 / 4)  # the last ones average the noise out
_ROUGHER = 30  # times `tol` is fine enough for a fit to a sample

Pass = Callable[[Plan, State], Statistics]  # over all rows


class Progress(NamedTuple):
    """All that is carried from one pass to the next."""

    network: FittedNetwork  # as the last pass left it
    ahead: FittedNetwork  # what the next pass tries
    iterations: np.ndarray  # how many lead from the last cost to that of `ahead`
    leaps: np.ndarray  # False once a leap has failed

    @classmethod
    def starting(cls, network: FittedNetwork, tables: Tables) -> "Progress":
        """From the fit of a sample of these rows."""
        assert network.footing is not None
        network = network._replace(footing=network.footing._replace(mass=tables.weights.sum(1)))
        network = network._replace(history=np.empty((1, 0)), iterations=np.zeros(1, int), converged=np.zeros(1, bool))
        return cls(network, network, np.array(1), np.array(True))


def _can_leap(plan: Plan) -> bool:
    """With more parameters than a sample has rows, a leap's noise would hide what remains to be gained."""
    return plan.widths[0] * plan.family.dimension <= start_rows(plan)


def is_long(plan: Plan, rows: int) -> bool:
    """Whether leaps repay their cost."""
    return _can_leap(plan) and rows >= max(_FEWEST_LONG_ROWS, _LONG * start_rows(plan))


def _offsets(state: State, stream: int, count: int) -> list[np.ndarray]:
    return list(uniform(state.settings.seed, np.array([stream]), np.arange(count))[:, None])


def _leap(plan: Plan, anchor: State, known: Statistics, state: State, draw: Sampler, turn: int) -> State | None:
    """Iterations on fresh samples, or None if they break down.

    A sample only estimates how the statistics have changed since the `anchor`, whose own are `known`, which takes
    most of its noise away (Chen, Zhu, Teh and Zhang, 2018).
    """
    size = start_rows(plan)
    drawn = size * state.layers[0].weights  # a cell that few draws reach hardly moves

    def sampled(offset: np.ndarray) -> tuple[Blocks, Statistics]:
        blocks = lay_out(plan, draw(offset, size), NUMPY)
        return blocks, trees.subtract(known, NUMPY.run(collect_all, (plan,), blocks, anchor))

    samples = list(NUMPY.each(sampled, _offsets(state, 2 * turn + 1, len(_LEAP_RATES))))
    for rate, (blocks, correction) in zip(_LEAP_RATES, samples, strict=True):
        statistics = trees.total(collect_all(plan, blocks, state), correction)
        state = update(plan, statistics, state, rate * drawn / (drawn + _STEADYING_ROWS))
        if not all(np.isfinite(leaf).all() for leaf in trees.leaves(state.layers)):
            return None
    return state


def _gain(plan: Plan, before: State, after: State, draw: Sampler, turn: int) -> tuple[float, float]:
    """Bounds on the fall in cost, two standard errors each side of its mean on fresh samples."""
    of_cells = link_cells(plan, before)[0] - link_cells(plan, after)[0]

    def on_sample(offset: np.ndarray) -> float:
        blocks = lay_out(plan, draw(offset, start_rows(plan) // 2), NUMPY)
        old, new = (NUMPY.run(collect_all, (plan,), blocks, state) for state in (before, after))
        return float((old.cost - new.cost + of_cells)[0] / old.mass.sum())

    gains = np.array(list(NUMPY.each(on_sample, _offsets(before, 2 * turn + 2, _CHECKS))))
    doubt = 2 * gains.std(ddof=1) / _CHECKS**0.5
    return gains.mean() - doubt, gains.mean() + doubt


def _after_pass(plan: Plan, settings: Settings, over_all: Pass, draw: Sampler, progress: Progress) -> Progress:
    network, ahead, iterations, leaps = progress
    plan, anchor = resumed(plan, ahead, settings)
    statistics = trees.cast(over_all(plan, anchor), plan.dtype)
    state, turn = update(plan, statistics, anchor), int(network.iterations[0])
    gain = (network.history[:, -1] if turn else np.inf) - state.cost
    if iterations > 1 and not gain[0] >= 0:
        return Progress(network, network, np.array(1), np.array(False))
    network = recorded(plan, state, network)
    converged = (np.abs(gain) < iterations * settings.tol) & network.sound
    history = np.append(network.history, state.cost[None], 1)
    network = network._replace(history=history, iterations=network.iterations + 1, converged=converged)
    tries = leaps and _can_leap(plan) and _goes_on(network, settings)
    if not (tries and (leapt := _leap(plan, anchor, statistics, state, draw, turn))):
        return Progress(network, network, np.array(1), leaps)
    ahead = recorded(plan, leapt, network)
    if turn and network.sound[0] and ahead.sound[0]:  # a leap that surely gains little needs no pass to say so
        least, most = _gain(plan, state, leapt, draw, turn)
        if max(-least, most) < sum(_LEAP_RATES) * settings.tol[0]:
            network = (ahead if least + most > 0 else network)._replace(converged=np.ones(1, bool))
    return Progress(network, ahead, np.array(1 + len(_LEAP_RATES)), leaps)


def _goes_on(network: FittedNetwork, settings: Settings) -> bool:
    ended = network.converged[0] or network.iterations[0] >= settings.max_iter[0]
    return not ended and bool(np.isfinite(network.history).all())


def passes(plan: Plan, settings: Settings, over_all: Pass, draw: Sampler, progress: Progress) -> Iterator[Progress]:
    """The progress at the outset and after each pass. A leap that raised the cost is taken back, and is the last."""
    yield progress
    while _goes_on(progress.network, settings):
        yield (progress := NUMPY.run(_after_pass, (plan, settings, over_all, draw), progress))


def first_sample(plan: Plan, settings: Settings, draw: Sampler) -> Tables:
    """The rows on which the fit converges before its first pass."""
    return draw(uniform(settings.seed, np.zeros(1, int), np.array([-1])), _FIRST_SAMPLE * start_rows(plan))


def fit_long(plan: Plan, tables: Tables, settings: Settings, backend: Backend) -> FittedNetwork:
    """One fit of a long table in memory."""
    draw = sampler(plan, tables)
    rough = settings._replace(tol=_ROUGHER * settings.tol)
    start = fit_networks(plan, first_sample(plan, settings, draw), rough, NUMPY, draw=draw)
    if not start.sound[0]:
        return start
    over_all = partial(statistics_of, tables=tables, backend=backend)
    return deque(passes(plan, settings, over_all, draw, Progress.starting(start, tables)), 1)[0].network
