"""Whether a stream is sorted. Online steps lean on its late rows, which is right only if those are like the others."""

import numpy as np

from mdlbench.arrays.backends import NUMPY
from mdlbench.network.blocks import in_fitted_units
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.onward import FORGETTING

NEGLIGIBLE = 0.02  # nats a row
_SURE = 5  # standard errors


def has_moved(before: FittedNetwork, after: FittedNetwork) -> bool:
    """By the divergence of matched cells, which is no less than that of the mixtures."""
    (old_weights, old_cells, *_), (weights, cells, *_) = before.layers[0], after.layers[0]
    with np.errstate(all="ignore"):
        each = NUMPY.run(after.observer.family.divergence, (), old_cells, cells) + np.log(old_weights / weights)
        return not np.where(old_weights > 0, old_weights * each, 0).sum() < NEGLIGIBLE


def _features(network: FittedNetwork, numbers: np.ndarray) -> np.ndarray:
    """Of each row: its offset in each column, the size of that, its gaps, and its share of each cell."""
    values = in_fitted_units(numbers.T[None], network.scaling)
    points = np.ma.masked_invalid(network.observer.embed(values)[0].T)
    offsets = (points - points.mean(0)).filled(0)
    shares = network.density.ask("posterior", numbers[None])[0]
    return np.hstack([offsets, np.abs(offsets), np.ma.getmaskarray(points), shares])


def has_trend(network: FittedNetwork, numbers: np.ndarray, weights: np.ndarray) -> bool:
    """Whether any feature's mean, with rows weighed as the steps weigh them, is surely not its plain mean."""
    features = _features(network, numbers)
    features -= np.average(features, 0, weights)
    lateness = (weights.cumsum() / weights.sum()) ** (FORGETTING - 1)
    leaning = weights * (lateness - np.average(lateness, weights=weights))
    standard_errors = np.sqrt((leaning @ leaning) * np.average(features**2, 0, weights))
    return bool((np.abs(leaning @ features) > _SURE * standard_errors).any())
