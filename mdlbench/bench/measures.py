"""What a repeat records besides its errors: agreement with known classes, and the floor."""

import numpy as np

from mdlbench.datasets.sample import Repeats
from mdlbench.network.backends import Backend
from mdlbench.network.density import NUMPY

# Enough held-out rows for the adjusted Rand index, without predicting ten thousand for every fit.
LABELLED_ROWS = 2000


def adjusted_rand(classes: np.ndarray, clusters: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For `(repeats, rows)` labels from 0; a negative class is unknown. scikit-learn's takes longer than a fit."""
    shape = len(classes), int(classes.max()) + 2, int(clusters.max()) + 1
    bins = (classes + (1 + shape[1] * np.arange(shape[0])[:, None])) * shape[2] + clusters
    if weights is not None:  # pairs are counted, which takes weights of about 1 or more
        weights = (weights * max(np.count_nonzero(weights) / weights.sum(), 1)).ravel()
    counts = np.bincount(bins.ravel(), weights, np.prod(shape)).reshape(shape)[:, 1:]
    margins = (counts.sum(axes, keepdims=True) for axes in ((), 2, 1, (1, 2)))
    both, by_class, by_cluster, pairs = ((n * (n - 1.0)).sum((1, 2)) for n in margins)
    with np.errstate(invalid="ignore"):
        expected = by_class * by_cluster / pairs
        room = (by_class + by_cluster) / 2 - expected
        return np.where(room == 0, 1, (both - expected) / room)


def against_truth(
    repeats: Repeats, n_train: int, clusters: np.ndarray | None, groups: np.ndarray | None, backend: Backend = NUMPY
) -> dict[str, np.ndarray]:
    """`clusters` and `groups` are layers 1 and 2 for each repeat's first `LABELLED_ROWS` test rows, where known."""
    found = {"floor_nll": repeats.floors(n_train, backend)}
    rows = np.s_[n_train : n_train + LABELLED_ROWS]
    weights = None if repeats.samples[0].weights is None else repeats.ordered("weights", rows)
    for name, truth, guess in (("ari", "labels", clusters), ("ari_groups", "groups", groups)):
        if getattr(repeats.samples[0], truth) is not None and guess is not None:
            found[name] = adjusted_rand(repeats.ordered(truth, rows), guess, weights)
    return {name: values for name, values in found.items() if values is not None}
