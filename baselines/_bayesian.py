"""The Student-t posterior predictive of scikit-learn's variational mixtures."""

import numpy as np
from scipy import stats
from sklearn.mixture import BayesianGaussianMixture


def predictive_log_joint(posterior: BayesianGaussianMixture, rows: np.ndarray, blur: np.ndarray) -> np.ndarray:
    """ln(weight × predictive density), shape (n, k). scikit-learn's own score is not a density."""
    columns = []
    for mean, covariance, mean_precision, freedom in zip(
        posterior.means_,
        posterior.covariances_,
        posterior.mean_precision_,
        posterior.degrees_of_freedom_,
        strict=True,
    ):
        spread = covariance * (1 + 1 / mean_precision)
        if posterior.covariance_type == "full":
            df = freedom + 1 - len(mean)
            shape = spread * freedom / df + np.diag(blur)
            columns.append(stats.multivariate_t.logpdf(rows, mean, shape, df))
        else:
            scale = np.sqrt(spread + blur)
            columns.append(stats.t.logpdf(rows, freedom, mean, scale).sum(axis=1))
    return np.log(posterior.weights_) + np.column_stack(columns)
