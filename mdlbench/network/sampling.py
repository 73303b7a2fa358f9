"""What the seed decides before a fit begins: the k-means draws, and the rows that stand for a long table."""

import math

import numpy as np

from mdlbench.network.blocks import Tables
from mdlbench.network.draws import uniform
from mdlbench.network.kmeans import seeding_trials
from mdlbench.network.problem import Plan

_SAMPLE_NUMBERS = 2**20
_SAMPLE_EFFORT = 8  # seeding a long table's sample costs little beside its fit, so it gets more trials


def sample_size(plan: Plan, rows: int) -> int | None:
    """8,192 rows, or 256 a cell; of wide rows fewer, down to 32 a cell. None unless the table has twice as many."""
    cells = plan.widths[0]
    room = max(plan.family.width, cells * plan.observer.footprint()[1] // 16)
    size = max(min(max(8192, 256 * cells), _SAMPLE_NUMBERS // room), 512, 32 * cells)
    if plan.starts_roughly:
        size = max(1024, cells * max(8, 2 * plan.observer.coupled))
    return size if rows > 2 * size else None


def start_draws(plan: Plan, seeds: np.ndarray, rows: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """`Settings.draws`, and for each fit the offset of its sample."""
    trials = seeding_trials(plan.widths[0]) * (_SAMPLE_EFFORT if sample_size(plan, rows) else 1)
    trials = 1 if plan.starts_roughly else trials
    shape = (plan.restarts, len(plan.widths) + 1, plan.widths[0], trials)
    drawn = uniform(seeds[:, None], np.array([0]), np.arange(math.prod(shape))).astype(plan.dtype).reshape(-1, *shape)
    upper = (drawn[:, :, depth, :room, : seeding_trials(room)] for depth, room in enumerate(plan.widths[1:], 1))
    return (drawn[:, :, 0], *upper), drawn[:, 0, -1, 0, 0]


def sample_rows(plan: Plan, tables: Tables, offsets: np.ndarray, size: int) -> Tables:
    """Weighted rows for each fit. Far rows are favoured, so that none is missed.

    This is the lightweight coreset of Bachem, Lucic and Krause (2018), drawn systematically.
    """
    (centre, scale), reach = tables.scaling, np.empty((len(tables.numbers), rows := tables.numbers.shape[1]))
    for some in (np.s_[:, first : first + size] for first in range(0, rows, size)):
        points = plan.observer.embed(((tables.numbers[some] - centre[:, None]) / scale[:, None]).mT)
        reach[some] = np.nansum(points * points, 1)
    mean = (reach * tables.weights).sum(1, keepdims=True) / tables.weights.sum(1, keepdims=True)
    odds = np.broadcast_to(tables.weights * (1 + reach / np.maximum(mean, np.finfo(float).tiny)), (len(offsets), rows))
    cumulative = odds.cumsum(1)
    stride = cumulative[:, -1:] / size
    marks = np.minimum((np.arange(1, size + 1) - offsets[:, None]) * stride, cumulative[:, -1:])
    chosen = np.array([np.searchsorted(*pair) for pair in zip(cumulative, marks, strict=True)])
    weights = np.take_along_axis(tables.weights, chosen, 1) * stride / np.take_along_axis(odds, chosen, 1)
    return tables._replace(numbers=tables.numbers[np.arange(len(tables.numbers))[:, None], chosen], weights=weights)
