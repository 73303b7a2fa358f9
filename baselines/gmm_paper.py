"""scikit-learn's Gaussian mixture, from the start that reproduces the paper's figures."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from mdlbench.baselines.gmm import GMM


class PaperGMM(GMM):
    """Starts from k-means means, uniform weights and the covariance of all the rows.

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : {"full", "diag"}, default="full"
    reg_covar : float, default=1e-3
        Added to every variance, in the data's units.
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> PaperGMM(2).fit(X).score_samples(X).shape
    (30,)
    """

    def _start(self, rows: np.ndarray) -> dict[str, Any]:
        k, d = self.n_components, rows.shape[1]
        if self.covariance_type == "diag":
            precision = 1 / (rows.var(axis=0, ddof=1) + self.reg_covar)
        else:
            precision = np.linalg.inv(np.cov(rows, rowvar=False) + self.reg_covar * np.eye(d))
            # scikit-learn refuses the asymmetry that rounding leaves.
            precision = (precision + precision.T) / 2
        # Given all three, GaussianMixture skips its own k-means.
        return {
            "weights_init": np.full(k, 1 / k),
            "means_init": KMeans(k, n_init=1, random_state=self.random_state).fit(rows).cluster_centers_,
            "precisions_init": np.stack([precision] * k),
        }
