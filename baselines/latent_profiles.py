"""Latent profile analysis with StepMix (Morin and others, 2025)."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.preprocessing import StandardScaler

from mdlbench.adapters.inputs import as_rows


class LatentProfiles(BaseEstimator):
    """The lowest BIC among StepMix's diagonal and full Gaussian models, on standardised columns.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        "auto" lets BIC choose from 1 to 9.
    n_init : int, default=5
        Random starts of each model.
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([[0], [9]], 30, axis=0)
    >>> np.bincount(LatentProfiles(2, random_state=0).fit_predict(X))
    array([30, 30])
    """

    def __init__(self, n_clusters: int | str = "auto", n_init: int = 5, random_state: int | None = None) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.random_state = random_state

    def fit_predict(self, X: ArrayLike) -> np.ndarray:
        from stepmix import StepMix

        rows = StandardScaler().fit_transform(as_rows(X))
        counts = range(1, 10) if self.n_clusters == "auto" else [self.n_clusters]
        shared = {"n_init": self.n_init, "random_state": self.random_state, "abs_tol": 1e-5, "progress_bar": 0}
        fits = (
            StepMix(count, measurement=measurement, **shared).fit(rows)
            for count, measurement in product(counts, ("gaussian_diag", "gaussian_full"))
        )
        return min(fits, key=lambda model: model.bic(rows)).predict(rows)
