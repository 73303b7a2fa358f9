"""What a repeat records besides its errors: agreement with known classes, and the floor."""

import numpy as np

from mdlbench.datasets.sample import Split

# Enough held-out rows for the adjusted Rand index, without predicting ten thousand for every fit.
LABELLED_ROWS = 2000


def adjusted_rand(classes: np.ndarray, clusters: np.ndarray) -> float:
    """For labels from 0; a negative class is unknown. scikit-learn's version takes longer than a fit."""
    clusters, classes = clusters[classes >= 0], classes[classes >= 0]
    if len(classes) < 2:
        return np.nan
    width = int(clusters.max()) + 1
    counts = np.bincount(classes * width + clusters, minlength=width * (classes.max() + 1)).reshape(-1, width)
    both, by_class, by_cluster = (float(np.sum(n * (n - 1))) for n in (counts, counts.sum(1), counts.sum(0)))
    expected = by_class * by_cluster / (len(classes) * (len(classes) - 1))
    room = (by_class + by_cluster) / 2 - expected
    return (both - expected) / room if room else 1.0


def against_truth(
    split: Split, test_rows: np.ndarray, clusters: np.ndarray | None, groups: np.ndarray | None
) -> dict[str, float]:
    """`clusters` and `groups` are layers 1 and 2 for the first `LABELLED_ROWS` test rows, where known."""
    sample, found = split.sample, {}
    for name, truth, guess in (("ari", sample.labels, clusters), ("ari_groups", sample.groups, groups)):
        if truth is not None and guess is not None:
            found[name] = adjusted_rand(truth[split.test[:LABELLED_ROWS]], guess)
    if sample.true_log_density is not None:
        found["floor_nll"] = -sample.true_log_density(test_rows).mean()
    return found
