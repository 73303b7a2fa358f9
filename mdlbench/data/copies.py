"""Copies of a row, and weights, as evidence.

A row that is listed three times, or has the weight 3, counts three times in every mean. But it was seen only once, so
it is no more evidence for a cell of its own, and must not lie on both sides of a fold. Only ties that chance explains
count in full: those of rounded or discrete values, and those on a spike.
"""

import numpy as np

from mdlbench.data.data import Data

_SPIKE = 10  # times the median weight of the distinct rows
_MOST_ROWS = 4096  # that weights are spelled out into, unless the table has more


def _are_distinct(values: np.ndarray) -> bool:
    return bool((np.diff(np.sort(values)) > 0).all())


def _grid_codes(values: np.ndarray) -> np.ndarray:
    """Number a column's values, so that two of them have consecutive codes only if they are one rounding step apart."""
    distinct, positions = np.unique(values, return_inverse=True)
    gaps = np.diff(distinct)
    are_neighbours = gaps <= 1.5 * np.fmin.reduce(gaps, initial=np.inf)
    return np.cumsum(np.append(0, 2 - are_neighbours))[positions].astype(np.uint64)


def _weight_beside(keys: np.ndarray, weights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each of the sorted keys, the weight of the rows that are one step away in one column."""
    beside = np.zeros(len(keys))
    for step in (*steps, *-steps):
        places = np.searchsorted(keys, keys + step) % len(keys)
        beside += np.where(keys[places] == keys + step, weights[places], 0)
    return beside


def _room(data: Data) -> int:
    return max(data.rows, _MOST_ROWS)


def _spelled_out(data: Data, numbers: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> Data:
    """List each row as often as it counts, sharing its weight out, so that folds and dequantising can part them."""
    copies = np.maximum(counts * min(_room(data) / counts.sum(), 1), 1).astype(int)
    return data.with_rows(numbers.repeat(copies, 0), (weights / copies).repeat(copies))


def as_evidence(data: Data) -> Data:
    """The same weighted distribution, with weights that sum to the number of independent rows."""
    (numbers,), weights, continuous = data.numbers, data.row_weights, data.schema.continuous
    if not continuous:
        return data if weights.max() < 2 else _spelled_out(data, numbers, weights, weights)

    if (weights == 1).all() and any(map(_are_distinct, numbers.T[:continuous])):  # then no row has a copy
        return data

    # A row's key is a random linear hash of its codes, so a step in one column adds that column's multiplier.
    multipliers = np.random.default_rng(0).integers(2**64, size=numbers.shape[1], dtype=np.uint64)
    keys = np.zeros(data.rows, np.uint64)
    for column, multiplier in zip(numbers.T, multipliers, strict=True):
        keys += _grid_codes(column) * multiplier
    keys, firsts, positions = np.unique(keys, return_index=True, return_inverse=True)
    if len(keys) == data.rows and (weights == 1).all():
        return data
    numbers, weights = numbers[firsts], np.bincount(positions, weights)

    # By chance, a row has about as many copies as a neighbouring point of the grid has rows.
    counts = np.clip(weights, 1, 1 + _weight_beside(keys, weights, multipliers[:continuous]))
    counts = np.where(np.isnan(numbers[:, :continuous]).all(1), weights, counts)
    typical = np.median(weights)
    counts = np.where(weights >= _SPIKE * typical, np.maximum(counts, weights / typical), counts)
    # Dequantising draws noise for each listed row, so one that stood for many would pass its noise off as evidence.
    evidence = min(counts.sum(), _room(data), weights.sum())
    return _spelled_out(data, numbers, weights * (evidence / weights.sum()), counts)


def merged_copies(data: Data) -> Data:
    """List each row of one table once, with the weight of all its copies. A fit's sums stay as they are."""
    if data.schema.continuous:  # whose values a search has dequantised
        return data
    rows = np.ascontiguousarray(data.numbers[0])
    _, firsts, positions = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return data.take(firsts).reweighted(np.array([np.bincount(positions, weights) for weights in data.weights]))
