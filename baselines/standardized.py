"""Any clusterer that measures distances, on columns of unit variance."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import StandardScaler

from mdlbench.adapters.inputs import as_rows


class Standardized(BaseEstimator):
    """Without this, the column with the largest unit would decide the clusters.

    Parameters
    ----------
    clusterer : estimator
        With `fit_predict`.
    random_state : int, optional
        Passed on, if the clusterer takes one.

    Examples
    --------
    >>> from sklearn.cluster import KMeans
    >>> np.bincount(Standardized(KMeans(2), 0).fit_predict([[0], [1], [8], [9]]))
    array([2, 2])
    """

    def __init__(self, clusterer: BaseEstimator, random_state: int | None = None) -> None:
        self.clusterer = clusterer
        self.random_state = random_state

    def fit_predict(self, X: ArrayLike) -> np.ndarray:
        clusterer = clone(self.clusterer)
        if "random_state" in clusterer.get_params():
            clusterer.set_params(random_state=self.random_state)
        return clusterer.fit_predict(StandardScaler().fit_transform(as_rows(X)))
