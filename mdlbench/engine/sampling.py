"""What the seed decides before a fit begins: the k-means draws, and the rows that stand for a long table."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mdlbench.arrays.draws import uniform
from mdlbench.data.data import Data
from mdlbench.engine.kmeans import seeding_trials
from mdlbench.engine.plan import Plan

Sampler = Callable[[np.ndarray, int], Data]  # from an offset in [0, 1) for each fit, and a number of rows
_SAMPLE_NUMBERS = 2**20
_SAMPLE_EFFORT = 8  # seeding a long table's sample costs little beside its fit, so it gets so many times the trials


def start_rows(plan: Plan) -> int:
    """How many rows are enough to start from: 8,192, or 256 a cell; of wide rows fewer, down to 32 a cell."""
    cells = plan.widths[0]
    if plan.start.rough:
        return max(1024, cells * max(8, 2 * plan.family.coupled))
    _, numbers_a_cell = plan.family.footprint()
    affordable = _SAMPLE_NUMBERS // max(plan.family.width, cells * numbers_a_cell // 16)
    return max(min(max(8192, 256 * cells), affordable), 512, 32 * cells)


def starts_on_sample(plan: Plan, rows: int) -> bool:
    return rows > 2 * start_rows(plan)


def start_draws(plan: Plan, seeds: np.ndarray, rows: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """Return `Settings.draws`, and for each fit the offset of its sample."""
    if plan.start.rough:
        trials = 1
    else:
        trials = seeding_trials(plan.widths[0]) * (_SAMPLE_EFFORT if starts_on_sample(plan, rows) else 1)
    shape = (plan.restarts, len(plan.widths) + 1, plan.widths[0], trials)
    drawn = uniform(seeds[:, None], np.array([0]), np.arange(math.prod(shape))).astype(plan.dtype).reshape(-1, *shape)
    upper = (drawn[:, :, depth, :room, : seeding_trials(room)] for depth, room in enumerate(plan.widths[1:], 1))
    return (drawn[:, :, 0], *upper), drawn[:, 0, -1, 0, 0]


def _squared_lengths(data: Data) -> np.ndarray:
    """`(tables, rows)`: how far each row lies from the centre, as k-means sees it."""
    centre, scale = data.scaling
    lengths = np.empty(data.numbers.shape[:2])
    for first in range(0, data.rows, data.rows_at_a_time):
        some = np.s_[:, first : first + data.rows_at_a_time]
        points = data.schema.family.embed(((data.numbers[some] - centre[:, None]) / scale[:, None]).mT)
        points = np.nan_to_num(points) if np.isnan(points).any() else points
        lengths[some] = np.einsum("tfr,tfr->tr", points, points)
    return lengths


def sampler(data: Data) -> Sampler:
    """Make a function that draws weighted rows for each fit. Far rows are favoured, so that none is missed.

    This is the lightweight coreset of Bachem, Lucic and Krause (2018), drawn systematically.
    """
    lengths = _squared_lengths(data)
    mean_length = (lengths * data.weights).sum(1, keepdims=True) / data.weights.sum(1, keepdims=True)
    odds = data.weights * (1 + lengths / np.maximum(mean_length, np.finfo(float).tiny))
    cumulative = odds.cumsum(1)

    def draw(offsets: np.ndarray, size: int) -> Data:
        stride = cumulative[:, -1:] / size
        marks = np.minimum((np.arange(1, size + 1) - offsets[:, None]) * stride, cumulative[:, -1:])
        chosen = np.array([np.searchsorted(cumulative[fit % len(odds)], each) for fit, each in enumerate(marks)])
        weights = np.take_along_axis(data.weights, chosen, 1) * stride / np.take_along_axis(odds, chosen, 1)
        return replace(data, numbers=data.numbers[np.arange(len(data.numbers))[:, None], chosen], weights=weights)

    return draw
