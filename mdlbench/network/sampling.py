"""What the seed decides before a fit begins: the k-means draws, and the rows that stand for a long table."""

import math
from collections.abc import Callable

import numpy as np

from mdlbench.arrays.draws import uniform
from mdlbench.network.blocks import Tables
from mdlbench.network.kmeans import seeding_trials
from mdlbench.network.problem import Plan

Sampler = Callable[[np.ndarray, int], Tables]  # from an offset in [0, 1) for each fit, and a number of rows
_SAMPLE_NUMBERS = 2**20
_SAMPLE_EFFORT = 8  # seeding a long table's sample costs little beside its fit, so it gets more trials


def start_rows(plan: Plan) -> int:
    """8,192 rows, or 256 a cell; of wide rows fewer, down to 32 a cell."""
    cells = plan.widths[0]
    room = max(plan.family.width, cells * plan.observer.footprint()[1] // 16)
    if plan.starts_roughly:
        return max(1024, cells * max(8, 2 * plan.observer.coupled))
    return max(min(max(8192, 256 * cells), _SAMPLE_NUMBERS // room), 512, 32 * cells)


def sample_size(plan: Plan, rows: int) -> int | None:
    """None unless the table has twice as many."""
    return size if rows > 2 * (size := start_rows(plan)) else None


def start_draws(plan: Plan, seeds: np.ndarray, rows: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """`Settings.draws`, and for each fit the offset of its sample."""
    trials = seeding_trials(plan.widths[0]) * (_SAMPLE_EFFORT if sample_size(plan, rows) else 1)
    trials = 1 if plan.starts_roughly else trials
    shape = (plan.restarts, len(plan.widths) + 1, plan.widths[0], trials)
    drawn = uniform(seeds[:, None], np.array([0]), np.arange(math.prod(shape))).astype(plan.dtype).reshape(-1, *shape)
    upper = (drawn[:, :, depth, :room, : seeding_trials(room)] for depth, room in enumerate(plan.widths[1:], 1))
    return (drawn[:, :, 0], *upper), drawn[:, 0, -1, 0, 0]


def sampler(plan: Plan, tables: Tables) -> Sampler:
    """Draws weighted rows for each fit. Far rows are favoured, so that none is missed.

    This is the lightweight coreset of Bachem, Lucic and Krause (2018), drawn systematically.
    """
    (centre, scale), reach = tables.scaling, np.empty((len(tables.numbers), rows := tables.numbers.shape[1]))
    step = tables.rows_at_a_time
    for some in (np.s_[:, first : first + step] for first in range(0, rows, step)):
        points = plan.observer.embed(((tables.numbers[some] - centre[:, None]) / scale[:, None]).mT)
        points = np.nan_to_num(points) if np.isnan(points).any() else points
        reach[some] = np.einsum("tfr,tfr->tr", points, points)
    mean = (reach * tables.weights).sum(1, keepdims=True) / tables.weights.sum(1, keepdims=True)
    odds = tables.weights * (1 + reach / np.maximum(mean, np.finfo(float).tiny))
    cumulative = odds.cumsum(1)

    def draw(offsets: np.ndarray, size: int) -> Tables:
        stride = cumulative[:, -1:] / size
        marks = np.minimum((np.arange(1, size + 1) - offsets[:, None]) * stride, cumulative[:, -1:])
        chosen = np.array([np.searchsorted(cumulative[fit % len(odds)], own) for fit, own in enumerate(marks)])
        weights = np.take_along_axis(tables.weights, chosen, 1) * stride / np.take_along_axis(odds, chosen, 1)
        return tables._replace(numbers=tables.numbers[np.arange(len(tables.numbers))[:, None], chosen], weights=weights)

    return draw
