"""Which rows ClusterN learns from, and in what form."""

import numpy as np

from mdlbench.estimators.training import Training, sampled
from mdlbench.estimators.warping import warps_for
from mdlbench.tables.schema import Schema

_FEWEST_WILD, _MOST_WILD, _WILD_SHARE, _MOST_SET_ASIDE = 3, 10, 0.01, 0.05
_FEWEST_ROWS, _MOST_ROWS, _NUMBERS = 1000, 4096, 2**20
_SPIKE, _SPIKE_WIDTH = 0.2, 0.5  # a share of the rows, and of the median distance to the others


def wild_rows(schema: Schema, numbers: np.ndarray) -> np.ndarray:
    """Rows with one of a column's few extreme values that lies farther from the rest than those from each other."""
    rows, wildness = len(numbers), np.zeros(len(numbers))
    for place, position in enumerate(schema.order):
        values = np.sort(numbers[~np.isnan(numbers[:, place]), place])
        few = min(int(np.clip(_WILD_SHARE * len(values), _FEWEST_WILD, _MOST_WILD)), len(values) // 10)
        low, high = values[few], values[-1 - few]
        if not schema.columns[position].levels and high > low:
            wildness = np.fmax(wildness, np.maximum(low - numbers[:, place], numbers[:, place] - high) / (high - low))
    wild = wildness > 1
    wild[np.argsort(-wildness)[max(int(_MOST_SET_ASIDE * rows), _FEWEST_WILD) :]] = False
    return wild


def unrounded(schema: Schema, numbers: np.ndarray, random: np.random.Generator, tame: np.ndarray) -> np.ndarray:
    """Measurements spread at random over their rounding step, or cells would collapse on the tied ones.

    A value that very many rows share, such as a spend of 0, is spread wider, or it alone would decide the clusters.
    """
    numbers = numbers.astype(float)
    for values, own in zip(numbers.T, random.spawn(schema.continuous), strict=False):
        seen = values[tame & ~np.isnan(values)]
        distinct, counts = np.unique(seen, return_counts=True)
        if 1 < len(distinct) < len(seen):
            step, mode = np.quantile(np.diff(distinct), 0.5, method="lower"), distinct[counts.argmax()]
            if counts.max() > _SPIKE * len(seen):
                wide = _SPIKE_WIDTH * np.median(np.abs(seen[seen != mode] - mode))
                step = np.where(values == mode, max(step, wide), step)
            values += step * (own.random(len(values)) - 0.5)
    return numbers


def views(
    schema: Schema, numbers: np.ndarray, weights: np.ndarray, warp: bool, random: np.random.Generator
) -> list[Training]:
    """The pool's rows, which of a large table are a sample: as they are, and warped if any column is skewed."""
    size = int(np.clip(_NUMBERS // schema.observer.family.dimension, _FEWEST_ROWS, _MOST_ROWS))
    if schema.continuous:  # one measured row that stands for thousands is still one draw
        weights = weights / weights.mean()
    numbers, weights = sampled(numbers, weights, size, random)
    plain = Training.of(schema, numbers[None], weights, True, "float64")
    warps = warps_for(plain) if warp else {}
    return [plain, plain.warped(warps, True)] if warps else [plain]
