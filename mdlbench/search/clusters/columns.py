"""Which columns can say anything about groups.

A column can if it has several peaks, or depends on another column. Any other is noise to a clustering: cells would pay
for it, or tile it. So the search leaves it out, as it does a column that is constant, or that others determine.
"""

import numpy as np
from scipy.special import chdtrc, comb, entr, ndtr, xlogy
from scipy.stats import rankdata

from mdlbench.data.data import Data
from mdlbench.data.relations import dependent_columns
from mdlbench.search.rows import wild_rows

_ROWS_A_BIN = 4  # on average, in the finest histogram or contingency table
_MOST_BINS = 16  # on a side of a contingency table
_MOST_INDICATORS = 4096  # of all columns' bins together, which bounds the memory
_SHUFFLES = 5
_ROWS_EXAMINED = 2048  # for exact relations between columns
_WILDNESS = 50


def p_of_one_peak(values: np.ndarray) -> float:
    """From the deepest dip in histograms of all resolutions: a bin with far fewer rows than one on each side of it."""
    values = values[~np.isnan(values)]
    resolutions = 2 ** np.arange(2, np.log2(max(len(values), 1) / _ROWS_A_BIN)).astype(int)
    p_values = [1.0]
    for bins in resolutions:
        heights = 2 * np.sqrt(np.histogram(values, bins)[0] + 3 / 8)  # whose variance is 1
        rims = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
        triples = comb(bins, 3)  # any of which could have been the dip
        p_values.append(len(resolutions) * triples * ndtr(-(rims - heights).max() / np.sqrt(1.5)))
    return min(p_values)


def _g_tests(quantiles: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """For each pair of columns, the G statistic of their contingency table and its degrees of freedom."""
    rows, columns = quantiles.shape
    indicators = (np.floor(quantiles * bins)[..., None] == np.arange(bins)).reshape(rows, -1).astype(np.float32)
    counts = (indicators.T @ indicators).reshape(columns, bins, columns, bins).astype(float)
    margins, totals = counts.sum(3), counts.sum((1, 3))
    of_margins = xlogy(margins, margins).sum(1)
    statistics = 2 * (xlogy(counts, counts).sum((1, 3)) - of_margins - of_margins.T + xlogy(totals, totals))
    free_bins = np.maximum((margins > 0).sum(1) - 1, 0)
    dof = free_bins * free_bins.T * ~np.eye(columns, dtype=bool)
    small_sample_excess = 1 + (bins + 1) ** 2 / (6 * np.maximum(totals, 1))  # Williams (1976)
    return np.where(dof > 0, statistics.clip(0) / small_sample_excess, 0), dof


def _p_of_independence(numbers: np.ndarray) -> np.ndarray:
    """`(columns,)`. A column may depend strongly on one other, in any way, or weakly on many."""
    rows, columns = numbers.shape
    quantiles = (rankdata(numbers, axis=0, nan_policy="omit") - 0.5) / (~np.isnan(numbers)).sum(0)
    most_bins = min(np.sqrt(rows / _ROWS_A_BIN), _MOST_BINS, _MOST_INDICATORS / columns)
    p_values = []
    for bins in np.unique(np.geomspace(2, max(most_bins, 2), 4).astype(int)):
        statistics, dof = _g_tests(quantiles, bins)
        p_values.append(columns * chdtrc(np.maximum(dof, 1), statistics).min(1))
    scores = np.nan_to_num(quantiles - 0.5)
    scores /= np.maximum(np.linalg.norm(scores, axis=0), 1e-9)
    squared_correlations = (scores.T @ scores) ** 2 * ~np.eye(columns, dtype=bool)
    statistics = (rows - 1) * squared_correlations
    p_values.append(columns * chdtrc(1, statistics.max(1)))
    p_values.append(chdtrc(max(columns - 1, 1), statistics.sum(1)))
    return len(p_values) * np.min(p_values, 0)


def distinct_columns(data: Data) -> np.ndarray:
    """Flag the columns that vary, and that no others determine; or all, if none does."""
    is_distinct = data.varying[0].copy()
    some = data.take(np.s_[:: data.rows // _ROWS_EXAMINED + 1])
    # One row that is far out in several columns would make them all seem copies of each other.
    tame = some.numbers[0, ~wild_rows(some, _WILDNESS), : data.schema.continuous]
    is_distinct[list(dependent_columns(tame))] = False
    return is_distinct | ~is_distinct.any()


def telling_columns(data: Data, noise_columns: float) -> np.ndarray:
    """Flag the columns that are not noise; or all, if none is. At most so many of noise are expected among them."""
    (numbers,) = data.numbers
    p_values = _p_of_independence(numbers)
    for place in range(data.schema.continuous):
        p_values[place] = min(p_values[place], p_of_one_peak(numbers[:, place]))
    is_telling = p_values < noise_columns / len(p_values)
    return is_telling | ~is_telling.any()


def column_importance(numbers: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`(columns,)`: the share of the labels' entropy that each column explains alone, less what chance would."""
    weights = weights / weights.mean()
    importance = np.zeros(numbers.shape[1])
    for place, values in enumerate(numbers.T):
        is_seen = ~np.isnan(values)
        distinct, codes = np.unique(values[is_seen], return_inverse=True)
        bins = int(np.sqrt(is_seen.sum())) + 1
        if len(distinct) > bins:
            codes = ((rankdata(codes) - 0.5) * bins / len(codes)).astype(int)
        if len(distinct) > 1:
            importance[place] = _information(codes, labels[is_seen], weights[is_seen])
    shares = np.bincount(labels, weights) / len(weights)
    return importance / max(len(weights) * entr(shares).sum(), 1)


def _information(codes: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Their mutual information over all rows, in nats, less that of shuffled codes."""

    def joint_entropy(codes: np.ndarray) -> float:
        return entr(np.bincount(codes * (labels.max() + 1) + labels, weights)).sum()

    random = np.random.default_rng(0)
    by_chance = np.mean([joint_entropy(random.permutation(codes)) for _ in range(_SHUFFLES)])
    return max(by_chance - joint_entropy(codes), 0)
