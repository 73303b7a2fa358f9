"""A flat Gaussian mixture with a fixed conjugate prior, scored by its Student-t predictive."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.mixture import BayesianGaussianMixture

from mdlbench.adapters.inputs import check_counts
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._bayesian import predictive_log_joint
from mdlbench.baselines._search import ignoring_convergence
from mdlbench.errors import check_choice

_MEAN_ROWS = 0.01


class ConjugateGMM(StandardizedDensity):
    """`BayesianGaussianMixture` under the default prior of Fraley and Raftery (2007), as in mclust. Nothing is tuned.

    Each covariance is inverse Wishart with d + 2 degrees of freedom. Its scale is the rows' covariance, shrunk so that
    the components' volumes add up to the table's.

    Parameters
    ----------
    n_components : int, default=3
    covariance_type : {"full", "diag"}, default="full"
    n_init : int, default=1
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> ConjugateGMM(2).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self, n_components: int = 3, covariance_type: str = "full", n_init: int = 1, random_state: int | None = None
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.n_init = n_init
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(n_components=self.n_components, n_init=self.n_init)
        check_choice("covariance_type", self.covariance_type, ("full", "diag"))
        d = rows.shape[1]
        covariance = np.atleast_2d(np.cov(rows.T)) + np.diag(self.units_.blur)
        scale = covariance / self.n_components ** (2 / d)
        self.posterior_ = BayesianGaussianMixture(
            n_components=min(self.n_components, len(rows)),
            covariance_type=self.covariance_type,
            weight_concentration_prior_type="dirichlet_distribution",
            weight_concentration_prior=1.0,
            mean_precision_prior=_MEAN_ROWS,
            degrees_of_freedom_prior=d + 2,
            covariance_prior=scale if self.covariance_type == "full" else scale.diagonal(),
            tol=1e-4 * len(rows),  # which is on the bound's total, not its mean
            n_init=self.n_init,
            random_state=self.random_state,
        )
        with ignoring_convergence():
            self.posterior_.fit(rows)

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return logsumexp(predictive_log_joint(self.posterior_, rows, self.units_.blur), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._standardize(X)
        return predictive_log_joint(self.posterior_, rows, self.units_.blur).argmax(axis=1)
