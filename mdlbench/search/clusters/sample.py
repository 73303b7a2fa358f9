"""The rows and columns that the voters see: a sample of the table, without what would pass for groups or hide them."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from mdlbench.data.data import Data
from mdlbench.data.options import WIDEST_FULL
from mdlbench.data.rounding import Spread, dequantize
from mdlbench.search.clusters.columns import distinct_columns, telling_columns
from mdlbench.search.clusters.rule import Rule
from mdlbench.search.rows import affordable_rows, counted_rows, wild_rows

# Clusters need a wider spread than a density does. Above all, a value that very many rows share, such as a spend of 0,
# would otherwise decide them alone.
SPREAD = Spread(step_quantile=0.5, dominant_width=0.5)
WILDNESS = 1
_MOST_ROWS = 2**18  # of the last fit
_FEWEST_ROWS = 1000  # of the sample of a wide table
_ROWS_A_FULL_COLUMN = 2  # with fewer, correlations cannot be learned
_MOST_NEAR_COPIES = 12  # more rows in one place are a group
_ROWS_EXAMINED = 200  # for whether a table has near-copies


class Prepared(NamedTuple):
    sample: Data  # for the voters
    rows: Data  # for the last fit
    is_telling: np.ndarray  # (columns of the table,) by place: which of them those two have
    is_noise: np.ndarray  # those that they lack for being noise, and not constant or determined by others
    counted: Data  # all the rows that count as evidence, with all their columns


def embedded_rows(data: Data) -> np.ndarray:
    """`(rows, features)` points in scaled units, as k-means would see them. A gap counts as the column's mean."""
    (points,) = data.schema.family.embed(data.scaling.apply(data.numbers.mT))
    is_gap = np.isnan(points)
    means = np.nansum(points, 1, keepdims=True) / np.maximum((~is_gap).sum(1, keepdims=True), 1)
    return np.where(is_gap, 0, points - means).T


def _copy_radius(points: np.ndarray, isolation: float) -> float:
    """The typical distance from a row to the farthest of its near-copies; 0 unless most rows have some."""
    examined = points[:: len(points) // _ROWS_EXAMINED + 1]
    to_others = np.sort(cdist(examined, points), 1)[:, 1 : _MOST_NEAR_COPIES + 1]
    mean_within = to_others.cumsum(1) / np.arange(1, _MOST_NEAR_COPIES + 1)
    isolations = to_others[:, 1:] / np.maximum(mean_within[:, :-1], np.finfo(float).eps)
    to_last_copy = to_others[np.arange(len(examined)), isolations.argmax(1)]
    return np.median(np.where(isolations.max(1) > isolation, to_last_copy, 0))


def without_near_copies(data: Data, isolation: float) -> Data:
    """Keep one row of each set of near-copies."""
    if not data.schema.continuous or data.rows <= 2 * _MOST_NEAR_COPIES:
        return data
    points = embedded_rows(data)
    radius = _copy_radius(points, isolation)
    if not radius:
        return data
    is_kept = np.ones(data.rows, bool)
    for row in range(data.rows):
        if is_kept[row]:
            is_kept[row + 1 :] &= cdist(points[[row]], points[row + 1 :])[0] > 2 * radius
    return data.take(is_kept)


def prepare(data: Data, covariance_type: str, rule: Rule, random: np.random.Generator) -> Prepared:
    """The covariance type "auto" is full if the telling columns allow it."""
    is_distinct = distinct_columns(data)
    counted = counted_rows(data, WILDNESS)
    rows = counted if is_distinct.all() else counted_rows(data.take_columns(is_distinct), WILDNESS)
    rows = dequantize(rows.at_most(_MOST_ROWS, random), SPREAD, random)
    if rows.schema.continuous:  # a measured row that stands for thousands is still one draw
        rows = rows.reweighted(rows.weights / rows.weights.mean())

    sample = rows.at_most(affordable_rows(rows.schema.family.dimension, _FEWEST_ROWS), random)
    if sample.rows < rows.rows:  # of a rare far group, the sample may hold only a row or two
        sample = sample.take(~wild_rows(sample, WILDNESS))
    sample = without_near_copies(sample, rule.copy_isolation)
    is_kept = telling_columns(sample, rule.noise_columns)
    sample, rows = sample.take_columns(is_kept), rows.take_columns(is_kept)

    if covariance_type == "auto":
        is_narrow = sample.schema.continuous <= min(WIDEST_FULL, sample.rows / _ROWS_A_FULL_COLUMN)
        covariance_type = "full" if is_narrow else "diag"
    is_telling = is_distinct.copy()
    is_telling[is_distinct] = is_kept
    sample = sample.with_covariance_type(covariance_type).rescaled()
    return Prepared(sample, rows, is_telling, is_distinct & ~is_telling, counted)
