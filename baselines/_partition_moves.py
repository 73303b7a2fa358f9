"""Markov moves on a partition of the rows, under a Dirichlet process whose Gaussian components are integrated out.

Each row's move depends on the one before, so these are plain loops, which Numba compiles. Labels run from 0 without
a gap. A cluster is held in a *slot* as the posterior of its mean and covariance, which is all that a row's move needs.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

# Without Python's check for division by zero, Numba need not count references in the inner loops.
_helper = njit(error_model="numpy", forceinline=True)
_move = njit(error_model="numpy", cache=True)


class Base(NamedTuple):
    """The normal-inverse-Wishart base measure, centred at 0. An empty cluster weighs as much as the concentration."""

    mean_rows: float  # how many rows the prior on a mean is worth
    dof: float
    root: np.ndarray  # the upper Cholesky factor of the scale matrix
    log_norms: np.ndarray  # by a cluster's size: ln(size × the constant of its Student t), but for the determinant


class Slots(NamedTuple):
    sizes: np.ndarray
    means: np.ndarray
    roots: np.ndarray  # the upper Cholesky factors of the posterior scale matrices
    log_peaks: np.ndarray  # ln(size × predictive density) at the means
    offset: np.ndarray  # room for one row's offset from a mean


@_helper
def _new_slots(count: int, d: int) -> Slots:
    return Slots(np.zeros(count, np.int64), np.empty((count, d)), np.empty((count, d, d)), np.empty(count), np.empty(d))


@_helper
def _clear(slots: Slots, slot: int, base: Base) -> None:
    slots.sizes[slot] = 0
    slots.log_peaks[slot] = base.log_norms[0]
    for i in range(len(base.root)):
        slots.means[slot, i] = 0.0
        slots.log_peaks[slot] -= math.log(base.root[i, i])
        for j in range(len(base.root)):
            slots.roots[slot, i, j] = base.root[i, j]


@_helper
def _change(slots: Slots, slot: int, row: np.ndarray, sign: int, base: Base) -> None:
    """Add a row to a cluster, with a sign of 1, or take it out with −1. The scale matrix changes by rank one."""
    root, offset = slots.roots[slot], slots.offset
    before = base.mean_rows + slots.sizes[slot]
    after = before + sign
    stretch = math.sqrt(before / after)
    for i in range(len(row)):
        difference = row[i] - slots.means[slot, i]
        slots.means[slot, i] += sign * difference / after
        offset[i] = stretch * difference
    growth = 1.0  # of the root's determinant
    for i in range(len(row)):
        sine = offset[i] / root[i, i]
        cosine = math.sqrt(1 + sign * sine**2)
        root[i, i] *= cosine
        growth *= cosine
        for j in range(i + 1, len(row)):
            root[i, j] = (root[i, j] + sign * sine * offset[j]) / cosine
            offset[j] = cosine * offset[j] - sine * root[i, j]
    size = slots.sizes[slot]
    slots.log_peaks[slot] += base.log_norms[size + sign] - base.log_norms[size] - math.log(growth)
    slots.sizes[slot] = size + sign


@_helper
def _log_pull(slots: Slots, slot: int, row: np.ndarray, base: Base) -> float:
    """ln(the cluster's size × its predictive density at the row): its odds in the Chinese restaurant process."""
    root, offset, size = slots.roots[slot], slots.offset, slots.sizes[slot]
    for i in range(len(row)):
        offset[i] = row[i] - slots.means[slot, i]
    distance = 0.0
    for i in range(len(row)):
        whitened = offset[i] / root[i, i]
        distance += whitened**2
        for j in range(i + 1, len(row)):
            offset[j] -= whitened * root[i, j]
    mean_rows = base.mean_rows + size
    log_tail = -(base.dof + size + 1) / 2 * math.log(1 + distance * mean_rows / (mean_rows + 1))
    return slots.log_peaks[slot] + log_tail


@_helper
def _relabel(labels: np.ndarray, old: int, new: int) -> None:
    for i in range(len(labels)):
        if labels[i] == old:
            labels[i] = new


@_helper
def _refill(slots: Slots, slot: int, rows: np.ndarray, labels: np.ndarray, base: Base) -> None:
    _clear(slots, slot, base)
    for i in range(len(rows)):
        if labels[i] == slot:
            _change(slots, slot, rows[i], 1, base)


@_helper
def _draw(log_odds: np.ndarray, count: int, uniform: float) -> int:
    """Draw one of the first `count` places. This overwrites their log-odds."""
    highest = -math.inf
    for place in range(count):
        highest = max(highest, log_odds[place])
    total = 0.0
    for place in range(count):
        total += math.exp(log_odds[place] - highest)
        log_odds[place] = total
    for place in range(count - 1):
        if uniform * total < log_odds[place]:
            return place
    return count - 1


@_move
def gibbs_sweeps(rows: np.ndarray, labels: np.ndarray, count: int, base: Base, uniforms: np.ndarray) -> int:
    """Neal's (2000) algorithm 3, once for each of the `(sweeps, rows)` uniforms. Return the new count of clusters."""
    slots = _new_slots(len(rows) + 1, rows.shape[1])
    log_pulls = np.empty(len(rows) + 1)
    for slot in range(count + 1):  # the last is empty, and stands for a new cluster
        _refill(slots, slot, rows, labels, base)
    for sweep in range(len(uniforms)):
        for i in range(len(rows)):
            own = labels[i]
            labels[i] = -1
            if slots.sizes[own] > 1:
                _change(slots, own, rows[i], -1, base)
            else:  # the last cluster takes the number of the one that ends
                count -= 1
                _relabel(labels, count, own)
                _refill(slots, own, rows, labels, base)
                _clear(slots, count, base)
            for slot in range(count + 1):
                log_pulls[slot] = _log_pull(slots, slot, rows[i], base)
            labels[i] = _draw(log_pulls, count + 1, uniforms[sweep, i])
            _change(slots, labels[i], rows[i], 1, base)
            if labels[i] == count:
                count += 1
                _clear(slots, count, base)
    return count


@_move
def split_or_merge(
    rows: np.ndarray, labels: np.ndarray, count: int, base: Base, order: np.ndarray, uniforms: np.ndarray
) -> int:
    """Dahl's (2003) sequentially allocated move, for the first two rows in `order`. Return the new count of clusters.

    If they share a cluster, its other rows join one or the other in turn, and that split is proposed. If they do not,
    a merge is proposed, and the same steps give the chance of the split that would undo it.
    """
    first, second, merged = 0, 1, 2
    slots = _new_slots(3, rows.shape[1])
    first_label, second_label = labels[order[0]], labels[order[1]]
    is_split = first_label == second_label
    joins_second = np.zeros(len(rows), np.int64)
    for slot in range(3):
        _clear(slots, slot, base)
    _change(slots, first, rows[order[0]], 1, base)
    _change(slots, merged, rows[order[0]], 1, base)

    log_odds = 0.0  # of the split against the merge, over the chance of proposing that split
    for turn in range(1, len(rows)):
        i = order[turn]
        if labels[i] != first_label and labels[i] != second_label:
            continue
        to_first = _log_pull(slots, first, rows[i], base) if turn > 1 else -math.inf
        to_second = _log_pull(slots, second, rows[i], base)
        to_either = np.logaddexp(to_first, to_second)
        log_odds += to_either - _log_pull(slots, merged, rows[i], base)
        joins_second[i] = uniforms[turn] < math.exp(to_second - to_either) if is_split else labels[i] == second_label
        _change(slots, second if joins_second[i] else first, rows[i], 1, base)
        _change(slots, merged, rows[i], 1, base)

    if not math.log(uniforms[0]) < (log_odds if is_split else -log_odds):
        return count
    if is_split:
        for i in range(len(rows)):
            if joins_second[i]:
                labels[i] = count
        return count + 1
    _relabel(labels, second_label, first_label)
    _relabel(labels, count - 1, second_label)
    return count - 1
