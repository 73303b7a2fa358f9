"""k-means with the usual way to choose its count."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from mdlbench.adapters.inputs import as_rows

_SILHOUETTE_ROWS = 5000  # its cost grows with their square


class SilhouetteKMeans(BaseEstimator):
    """Of the k-means clusterings with 2 to `max_clusters` clusters, the one with the highest mean silhouette.

    Parameters
    ----------
    max_clusters : int, default=20
    n_init : int, default=10
        Starts for each count.
    random_state : int, optional

    Examples
    --------
    >>> np.bincount(SilhouetteKMeans(random_state=0).fit_predict([[0], [1], [10], [11], [20], [21]]))
    array([2, 2, 2])
    """

    def __init__(self, max_clusters: int = 20, n_init: int = 10, random_state: int | None = None) -> None:
        self.max_clusters = max_clusters
        self.n_init = n_init
        self.random_state = random_state

    def fit_predict(self, X: ArrayLike) -> np.ndarray:
        rows = as_rows(X)
        most = min(self.max_clusters, len(np.unique(rows, axis=0)), len(rows) - 1)
        clusterings = [
            KMeans(count, n_init=self.n_init, random_state=self.random_state).fit_predict(rows)
            for count in range(2, most + 1)
        ]

        def silhouette(labels: np.ndarray) -> float:
            return silhouette_score(rows, labels, sample_size=_SILHOUETTE_ROWS, random_state=self.random_state)

        return max(clusterings, key=silhouette, default=np.zeros(len(rows), int))
