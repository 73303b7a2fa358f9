"""scikit-learn's Gaussian mixture, from the start that reproduces the paper's figures."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from mdlbench.baselines.gmm import GMM


class PaperGMM(GMM):
    """Starts from k-means means, uniform weights and the covariance of all the rows."""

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
