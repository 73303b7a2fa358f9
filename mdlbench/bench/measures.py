"""The targets of `conf/measure/`. One that does not apply to a model or a dataset returns None.

Rows lie along the last axis but one, so each serves as its own batched form too.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.metrics import normalized_mutual_info_score

from mdlbench.bench.models import Estimator
from mdlbench.data.weights import scaled_to_counts
from mdlbench.datasets.sample import Rows, Sample
from mdlbench.datasets.targets import accepts
from mdlbench.errors import InputError

# Enough held-out rows for the adjusted Rand index, without predicting ten thousand for every fit.
LABELLED_ROWS = 2000


def adjusted_rand(classes: np.ndarray, clusters: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For `(repeats, rows)` labels from 0; a negative class is unknown. scikit-learn's takes longer than a fit."""
    shape = len(classes), int(classes.max()) + 2, int(clusters.max()) + 1
    bins = (classes + (1 + shape[1] * np.arange(shape[0])[:, None])) * shape[2] + clusters
    if weights is not None:  # pairs are counted, which takes weights of about 1 or more
        weights = scaled_to_counts(weights).ravel()
    counts = np.bincount(bins.ravel(), weights, np.prod(shape)).reshape(shape)[:, 1:]
    margins = (counts.sum(axes, keepdims=True) for axes in ((), 2, 1, (1, 2)))
    both, by_class, by_cluster, pairs = ((n * (n - 1.0)).sum((1, 2)) for n in margins)
    with np.errstate(invalid="ignore"):
        expected = by_class * by_cluster / pairs
        room = (by_class + by_cluster) / 2 - expected
        return np.where(room == 0, 1, (both - expected) / room)


def mean_error(model: Estimator, rows: Rows, sample_weight: np.ndarray | None = None) -> np.ndarray:
    scores = np.asarray(model.score_samples(rows), float)
    if scores.shape != rows.shape[:-1]:
        raise InputError(f"score_samples returned shape {scores.shape} for {len(rows)} rows.")
    return -np.average(scores, -1, sample_weight)


def train_nll(model: Estimator, train: Rows, test: Rows, sample: Sample) -> np.ndarray:
    return mean_error(model, train, **sample.weighing(np.s_[: train.shape[-2]]))


def test_nll(model: Estimator, train: Rows, test: Rows, sample: Sample) -> np.ndarray:
    return mean_error(model, test, **sample.weighing(np.s_[-test.shape[-2] :]))


def floor_nll(model: Estimator, train: Rows, test: Rows, sample: Sample) -> np.ndarray | None:
    return None if sample.true_scores is None else -sample.true_scores[..., -test.shape[-2] :].mean(-1)


def criterion(model: Estimator, train: Rows, test: Rows, sample: Sample, method: str) -> ArrayLike | None:
    weighing, own = sample.weighing(np.s_[: train.shape[-2]]), getattr(model, method, None)
    return own(train, **weighing) if own and all(accepts(own, key) for key in weighing) else None


def converged(model: Estimator, train: Rows, test: Rows) -> ArrayLike | None:
    return getattr(model, "converged_", None)


def _clusters(model: Estimator, rows: Rows, **layer: int) -> np.ndarray:
    """Numbers from 0, as `(repeats, rows)`."""
    found = np.asarray(model.predict(rows, **layer))
    return found if rows.ndim == 3 else pd.factorize(found, use_na_sentinel=False)[0][None]


def occupied(model: Estimator, train: Rows, test: Rows) -> np.ndarray | None:
    return 1 + np.count_nonzero(np.diff(np.sort(_clusters(model, train))), 1) if hasattr(model, "predict") else None


def _rand_index(model: Estimator, test: Rows, sample: Sample, classes: np.ndarray, **layer: int) -> np.ndarray:
    some = np.s_[: LABELLED_ROWS if sample.parts is None else None]  # fixed test rows are not shuffled
    weights = None if sample.weights is None else sample.weights[None, -len(test) :][:, some]
    clusters = _clusters(model, test[:, some] if test.ndim == 3 else test[some], **layer)
    return adjusted_rand(np.atleast_2d(classes)[:, -test.shape[-2] :][:, some], clusters, weights)


def ari(model: Estimator, train: Rows, test: Rows, sample: Sample) -> np.ndarray | None:
    if sample.labels is None or not hasattr(model, "predict"):
        return None
    return _rand_index(model, test, sample, sample.labels)


def ari_groups(model: Estimator, train: Rows, test: Rows, sample: Sample, layers: Sequence[int]) -> np.ndarray | None:
    nested = len(getattr(model, "layers_", layers)) != 1 and hasattr(model, "predict")
    if sample.groups is None or not nested or not accepts(model.predict, "layer"):
        return None
    return _rand_index(model, test, sample, sample.groups, layer=2)


def nmi(model: Estimator, train: Rows, test: Rows, labels: np.ndarray) -> float | None:
    if not hasattr(model, "predict") or not (known := labels >= 0).any():
        return None
    return normalized_mutual_info_score(labels[known], _clusters(model, test)[0, known])
