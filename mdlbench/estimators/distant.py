"""Finding small groups of rows far from all others, which a sample of a long table would miss."""

import numpy as np
from scipy.spatial.distance import cdist

from mdlbench.arrays import trees
from mdlbench.estimators.model import Model
from mdlbench.estimators.training import Training
from mdlbench.geometry.gaussian import LOG_2PI, Normal
from mdlbench.geometry.product import ProductObserver
from mdlbench.network.density import Density

_FEWEST_ROWS, _MOST_ROWS, _LARGEST_SHARE, _LIGHT = 5, 256, 0.01, 0.25
# A cell of its own must gain nine rows in ten so many nats, and lie so many of its own s.d. from any other.
_LEAST_GAIN, _LEAST_DISTANCE = 10, 5
_MOST_STRAYS, _MOST_SEEDS, _ROUNDS = 1024, 32, 4


def whitened(points: np.ndarray, weights: np.ndarray, cells: Normal) -> tuple[np.ndarray, float]:
    """In units of the spread within these cells; and the logarithm of that unit's volume."""
    pooled = np.tensordot(weights, cells.covariance, 1)
    if pooled.ndim == 1:
        return points / np.sqrt(pooled), np.log(pooled).sum() / 2
    root = np.linalg.cholesky(pooled)
    return np.linalg.solve(root, points.T).T, np.log(root.diagonal()).sum()


def _group(points: np.ndarray, members: np.ndarray, costs: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, bool]:
    """The points that a round cell wins from these first members, and whether they are a distant group.

    `costs` are their negative log-densities under the usual cells, less the logarithm of the rows.
    """
    width = points.shape[1]
    for _ in range(_ROUNDS):
        mean, spread = points[members].mean(0), max(points[members].var(0, ddof=1).mean(), 1)
        own = np.log(len(members)) - (((points - mean) ** 2).sum(1) / spread + width * (np.log(spread) + LOG_2PI)) / 2
        if len(won := np.flatnonzero(own + costs > 0)) < _FEWEST_ROWS:
            return members, False
        members = won
    is_far = cdist([mean], centres).min() > np.sqrt(spread) * (_LEAST_DISTANCE + np.sqrt(width / len(members)))
    return members, bool(is_far and np.quantile((own + costs)[members], 0.1) > _LEAST_GAIN)


def _groups(model: Model, training: Training, most: float, are_usual: np.ndarray) -> list[np.ndarray]:
    width, rows, (weights, cells, *_) = model.schema.continuous, training.rows, model.network.layers[0]
    own, (weights, normal) = np.s_[..., :width], trees.take((weights, cells[0]), np.s_[:, are_usual])
    centre, scale = trees.take(tuple(model.network.scaling), own)
    usual = Density(ProductObserver.of(model.schema.observer.parts[0]), (centre, scale), weights, (normal,))
    filled, normal = usual.fill(training.tables.numbers[own]), trees.take(normal, 0)
    centres, volume = whitened(normal.mean, weights[0], normal)
    costs = -usual.log_density(filled)[0] - np.log(scale).sum() - volume - np.log(rows)
    strays = np.argsort(-costs)[:_MOST_STRAYS]
    strays = strays[costs[strays] + np.log(most) > _LEAST_GAIN / 2 + width * (1 + LOG_2PI) / 2]
    points, groups = whitened((filled[0, strays] - centre) / scale, weights[0], normal)[0], []
    for _ in range(_MOST_SEEDS):
        if len(strays) < _FEWEST_ROWS:
            break
        apart = cdist(points, points)
        # The seed is the stray whose neighbours are nearest, for its distance from the usual cells.
        seed = np.argmin(np.partition(apart, _FEWEST_ROWS - 1)[:, _FEWEST_ROWS - 1] / cdist(points, centres).min(1))
        members, is_distant = _group(points, np.argsort(apart[seed])[:_FEWEST_ROWS], costs[strays], centres)
        if is_distant and len(members) <= most:
            groups.append(strays[members])
        strays, points = np.delete(strays, members), np.delete(points, members, 0)
    return groups


def distant_groups(model: Model, training: Training) -> list[np.ndarray]:
    """The rows of each, judged by their measurements under the network's usual cells.

    A tiny cell may be a group's own, and a light one may have stretched to cover a group. Each is left out in turn.
    """
    most, (weights,) = min(_LARGEST_SHARE * training.rows, _MOST_ROWS), model.network.layers[0].weights
    if not model.schema.continuous or most < _FEWEST_ROWS:
        return []
    are_large = weights > min(most / training.rows, weights.max() / 2)
    groups, are_heavy = _groups(model, training, most, are_large), are_large & (weights > _LIGHT * weights.mean())
    more = _groups(model, training, most, are_heavy) if (are_heavy != are_large).any() else []
    return groups + [rows for rows in more if not any(np.isin(rows, found).any() for found in groups)]
