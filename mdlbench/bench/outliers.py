"""How well a low density tells outliers from held-out rows: the area under the ROC curve."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from mdlbench.bench.models import Estimator
from mdlbench.datasets.sample import Rows, Sample
from mdlbench.errors import check_choice
from mdlbench.families import GAUSSIAN


def _area(is_outlier: np.ndarray, scores: np.ndarray, weights: np.ndarray | None) -> float:
    return roc_auc_score(is_outlier, rankdata(-scores), sample_weight=weights)  # ranks, since a score may be −inf


def planted_auc(
    model: Estimator, train: Rows, test: Rows, sample: Sample, random_state: int, rows: int = 2000
) -> float | None:
    """A planted value is uniform over its column's training range or categories. The gaps are those of test rows."""
    if not hasattr(model, "score_samples"):
        return None
    random = np.random.default_rng(random_state)
    chosen = random.permutation(len(test))[:rows]
    held, planted = pd.DataFrame(test).iloc[chosen].reset_index(drop=True), {}
    for name, (key, column) in zip(sample.names, pd.DataFrame(train).items(), strict=True):
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = random.integers(len(column.cat.categories), size=len(held))
            planted[key] = pd.Categorical.from_codes(codes, dtype=column.dtype)
        elif (sample.families or {}).get(name, GAUSSIAN) == GAUSSIAN:
            planted[key] = random.uniform(column.min(), column.max(), len(held))
        else:
            planted[key] = random.integers(column.min(), column.max() + 1, len(held)).astype(float)
    both = pd.concat([held, pd.DataFrame(planted).mask(held.isna())], ignore_index=True)
    scores = np.asarray(model.score_samples(both if isinstance(test, pd.DataFrame) else both.to_numpy()), float)
    weights = None if sample.weights is None else np.tile(sample.weights[len(train) + chosen], 2)
    return _area(np.arange(len(both)) >= len(held), scores, weights)


def labelled_auc(
    model: Estimator, train: Rows, test: Rows, labels: np.ndarray, sample: Sample, outlier_class: object = None
) -> float | None:
    """The outliers are the rows of one class: by default the rarest."""
    if outlier_class is None:
        outlier = pd.Series(sample.labels).value_counts().drop(-1, errors="ignore").sort_index().idxmin()
    else:
        check_choice("outlier_class", str(outlier_class), sample.classes)
        outlier = sample.classes.index(str(outlier_class))
    is_outlier = labels[known := labels >= 0] == outlier
    if not hasattr(model, "score_samples") or is_outlier.all() or not is_outlier.any():
        return None
    weights = None if sample.weights is None else sample.weights[len(train) :][known]
    return _area(is_outlier, np.asarray(model.score_samples(test), float)[known], weights)
