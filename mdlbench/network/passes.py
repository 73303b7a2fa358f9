"""Fitting a long table in few passes: converge on a sample, and between passes leap ahead by iterations on samples."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mdlbench.geometry import trees
from mdlbench.network.backends import Backend
from mdlbench.network.blocks import Tables, lay_out
from mdlbench.network.density import NUMPY
from mdlbench.network.draws import uniform
from mdlbench.network.driver import collect_all, fit_networks
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.iteration import update
from mdlbench.network.onward import recorded, resumed, statistics_of
from mdlbench.network.problem import Blocks, Plan, Settings, State, Statistics
from mdlbench.network.sampling import Sampler, sampler, start_rows

# In multiples of `start_rows`: a long table, the sample that the fit first converges on, and those of the first leap.
_LONG, _FIRST_SAMPLE, _FIRST_LEAP = 32, 8, 2
_FEWEST_LONG_ROWS, _LEAP_ITERATIONS, _STEADYING_ROWS = 2**18, 16, 32
_ROUGHER = 10  # times `tol` is fine enough for a fit to a sample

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


def is_long(plan: Plan, rows: int) -> bool:
    return rows >= max(_FEWEST_LONG_ROWS, _LONG * start_rows(plan))


def _leap(plan: Plan, anchor: State, known: Statistics, state: State, draw: Sampler, turn: int) -> State | None:
    """Iterations on fresh samples, or None if they break down.

    A sample only estimates how the statistics have changed since the `anchor`, whose own are `known`, which takes
    most of its noise away (Chen, Zhu, Teh and Zhang, 2018).
    """
    size = start_rows(plan) * (1 if turn else _FIRST_LEAP)  # later leaps are short, and so less noisy
    drawn = size * state.layers[0].weights  # a cell that few draws reach hardly moves

    def sampled(offset: np.ndarray) -> tuple[Blocks, Statistics]:
        blocks = lay_out(plan, draw(offset[None], size), NUMPY)
        return blocks, trees.subtract(known, NUMPY.run(collect_all, (plan,), blocks, anchor))

    offsets = uniform(state.settings.seed, np.array([1 + turn]), np.arange(_LEAP_ITERATIONS))
    for blocks, correction in list(NUMPY.each(sampled, list(offsets))):
        statistics = trees.total(collect_all(plan, blocks, state), correction)
        state = update(plan, statistics, state, drawn / (drawn + _STEADYING_ROWS))
        if not all(np.isfinite(leaf).all() for leaf in trees.leaves(state.layers)):
            return None
    return state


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
    if leaps and _goes_on(network, settings) and (leapt := _leap(plan, anchor, statistics, state, draw, turn)):
        return Progress(network, recorded(plan, leapt, network), np.array(1 + _LEAP_ITERATIONS), leaps)
    return Progress(network, network, np.array(1), leaps)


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
    start = fit_networks(
        plan, first_sample(plan, settings, draw), settings._replace(tol=_ROUGHER * settings.tol), NUMPY, draw=draw
    )
    if not start.sound[0]:
        return start
    over_all = partial(statistics_of, tables=tables, backend=backend)
    return deque(passes(plan, settings, over_all, draw, Progress.starting(start, tables)), 1)[0].network
