"""Whether a stream is sorted. Online steps lean on its late rows, which is right only if those are like the others."""

import numpy as np

from mdlbench.engine.continuing import FORGETTING
from mdlbench.model.model import Model

NEGLIGIBLE = 0.02  # nats a row
_SURE = 5  # standard errors


def has_moved(before: Model, after: Model) -> bool:
    """Judge by the divergence of matched cells, which is no less than that of the mixtures."""
    old, new = before.layers[0], after.layers[0]
    with np.errstate(all="ignore"):
        divergences = after.schema.family.divergence(old.cells, new.cells) + np.log(old.weights / new.weights)
        return not np.where(old.weights > 0, old.weights * divergences, 0).sum() < NEGLIGIBLE


def _features(model: Model, numbers: np.ndarray) -> np.ndarray:
    """For each row: its offset in each column, the size of that, which values it lacks, and its responsibilities."""
    points = model.schema.family.embed(model.scaling.apply(numbers.T[None]))[0].T
    is_observed = np.isfinite(points)
    means = points.sum(0, where=is_observed) / np.maximum(is_observed.sum(0), 1)
    offsets = np.where(is_observed, points - means, 0)
    (responsibilities,) = model.mixture.responsibilities(numbers[None])
    return np.hstack([offsets, np.abs(offsets), ~is_observed, responsibilities])


def has_trend(model: Model, numbers: np.ndarray, weights: np.ndarray) -> bool:
    """Whether any feature's mean, with rows weighed as the online steps weigh them, is surely not its plain mean."""
    features = _features(model, numbers)
    features -= np.average(features, 0, weights)
    lateness = (weights.cumsum() / weights.sum()) ** (FORGETTING - 1)
    contrast = weights * (lateness - np.average(lateness, weights=weights))
    standard_errors = np.sqrt((contrast @ contrast) * np.average(features**2, 0, weights))
    return bool((np.abs(contrast @ features) > _SURE * standard_errors).any())
