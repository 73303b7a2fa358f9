"""Spreading repeated values over the interval that they stand for, so that no density can close on them."""

import numpy as np

_FEW_REPEATS, _STEP_QUANTILE = 0.1, 0.1
# A spike has so many rows, and so many times those of either neighbour. Its width is a share of the way to the rest.
_SPIKE_ROWS, _SPIKE_RATIO, _SPIKE_WIDTH = 5, 4, 0.1


def unrounded(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A column with uniform noise of its rounding step added, or the same array if its values seldom repeat."""
    seen = values[~np.isnan(values)]
    distinct, counts = np.unique(seen, return_counts=True)
    if not 1 < len(distinct) < len(seen):
        return values
    padded = np.pad(counts, 1)
    spikes = (counts >= _SPIKE_ROWS) & (counts > _SPIKE_RATIO * np.maximum(padded[:-2], padded[2:]))
    if len(distinct) > (1 - _FEW_REPEATS) * len(seen) and not spikes.any():
        return values
    steps = np.full(len(distinct), np.quantile(np.diff(distinct), _STEP_QUANTILE, method="lower"))
    if spikes.any():
        mode = distinct[counts.argmax()]
        steps[spikes] = max(steps[0], _SPIKE_WIDTH * np.median(np.abs(seen[seen != mode] - mode)))
    return values + steps.take(np.searchsorted(distinct, values), mode="clip") * (random.random(len(values)) - 0.5)
