"""Finding small groups of rows far from all others, which a sample of a long table would miss."""

import numpy as np
from scipy.spatial.distance import cdist

from mdlbench.arrays import trees
from mdlbench.data.data import Data
from mdlbench.families.gaussian.normal import LOG_2PI, Normal
from mdlbench.model.mixture import Mixture

# The size of such a group.
_FEWEST_ROWS = 5
_MOST_ROWS = 256
_LARGEST_SHARE = 0.01
# A spherical cell of its own must raise the log-density of nine in ten of the group's rows by so many nats.
_LEAST_GAIN = 10
_LEAST_DISTANCE = 5  # of its own standard deviations, from any other cell
_LIGHT_CELL = 0.25  # times the mean weight

_MOST_STRAYS = 1024  # the least likely rows, among which groups are sought
_MOST_SEEDS = 32
_ROUNDS = 4


def _whitened(points: np.ndarray, weights: np.ndarray, cells: Normal) -> tuple[np.ndarray, float]:
    """Return the points in units of the spread within these cells, and the logarithm of that unit's volume."""
    pooled = np.tensordot(weights, cells.covariance, 1)
    if pooled.ndim == 1:
        return points / np.sqrt(pooled), np.log(pooled).sum() / 2
    root = np.linalg.cholesky(pooled)
    return np.linalg.solve(root, points.T).T, np.log(root.diagonal()).sum()


def _grow(points: np.ndarray, members: np.ndarray, costs: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the points that a spherical cell wins from these first members, and whether they are a distant group.

    `costs` are the points' negative log-densities under the usual cells, less the logarithm of the number of rows.
    """
    width = points.shape[1]
    for _ in range(_ROUNDS):
        mean = points[members].mean(0)
        variance = max(points[members].var(0, ddof=1).mean(), 1)
        log_densities = -(((points - mean) ** 2).sum(1) / variance + width * (np.log(variance) + LOG_2PI)) / 2
        gains = np.log(len(members)) + log_densities + costs
        won = np.flatnonzero(gains > 0)
        if len(won) < _FEWEST_ROWS:
            return members, False
        members = won
    is_far = cdist([mean], centres).min() > np.sqrt(variance) * (_LEAST_DISTANCE + np.sqrt(width / len(members)))
    return members, bool(is_far and np.quantile(gains[members], 0.1) > _LEAST_GAIN)


def _groups_beside(usual: Mixture, data: Data, most_rows: float) -> list[np.ndarray]:
    """`usual` is a mixture of the Gaussian columns alone."""
    width = usual.schema.continuous
    weights, (cells,), (centre, scale) = trees.take((usual.weights, usual.cells, usual.scaling), 0)
    filled = usual.fill(data.numbers[..., :width])
    centres, log_volume = _whitened(cells.mean, weights, cells)
    costs = -usual.log_density_of_numbers(filled)[0] - np.log(scale).sum() - log_volume - np.log(data.rows)
    strays = np.argsort(-costs)[:_MOST_STRAYS]
    could_gain = costs[strays] + np.log(most_rows) > _LEAST_GAIN / 2 + width * (1 + LOG_2PI) / 2
    strays = strays[could_gain]
    points, _ = _whitened((filled[0, strays] - centre) / scale, weights, cells)

    groups = []
    for _ in range(_MOST_SEEDS):
        if len(strays) < _FEWEST_ROWS:
            break
        distances = cdist(points, points)
        # The seed is the stray whose neighbours are nearest, for its distance from the usual cells.
        reach = np.partition(distances, _FEWEST_ROWS - 1)[:, _FEWEST_ROWS - 1]
        seed = np.argmin(reach / cdist(points, centres).min(1))
        members, is_distant = _grow(points, np.argsort(distances[seed])[:_FEWEST_ROWS], costs[strays], centres)
        if is_distant and len(members) <= most_rows:
            groups.append(strays[members])
        strays, points = np.delete(strays, members), np.delete(points, members, 0)
    return groups


def distant_groups(mixture: Mixture, data: Data) -> list[np.ndarray]:
    """Return the rows of each group, judged by their Gaussian columns under a lone mixture's usual cells.

    A tiny cell may be a group's own, and a light one may have stretched to cover a group. Each is left out in turn.
    """
    most_rows = min(_LARGEST_SHARE * data.rows, _MOST_ROWS)
    if not mixture.schema.continuous or most_rows < _FEWEST_ROWS:
        return []
    mixture = mixture.without_tails().gaussian_marginal()
    (weights,) = mixture.weights
    is_large = weights > min(most_rows / data.rows, weights.max() / 2)
    is_heavy = is_large & (weights > _LIGHT_CELL * weights[weights > 0].mean())
    groups = _groups_beside(mixture.take_cells(is_large), data, most_rows)
    if (is_heavy == is_large).all():
        return groups
    more = _groups_beside(mixture.take_cells(is_heavy), data, most_rows)
    return groups + [rows for rows in more if not any(np.isin(rows, group).any() for group in groups)]
