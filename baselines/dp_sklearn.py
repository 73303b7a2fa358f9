"""scikit-learn's variational Dirichlet-process mixture, scored by its Student-t predictive."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.mixture import BayesianGaussianMixture

from mdlbench.adapters.inputs import check_counts, check_grids
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._bayesian import predictive_log_joint
from mdlbench.baselines._search import ignoring_convergence, make_folds
from mdlbench.errors import check_choice


class SklearnDP(StandardizedDensity):
    """`BayesianGaussianMixture`, with the prior of its covariances chosen by cross-validation.

    Its default prior expects each component to be as wide as all the data, which costs several nats.
    Here the prior is worth d + `prior_rows` rows of variance `prior_variance`; `best_params_` holds both.

    Parameters
    ----------
    n_sticks : int, default=10
        The most components.
    covariance_type : {"full", "diag"}, default="full"
    prior_variances, prior_rows : sequence of float
        The priors to try.
    n_folds : int, default=5
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> SklearnDP(2).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        n_sticks: int = 10,
        covariance_type: str = "full",
        prior_variances: Sequence[float] = (0.01, 0.03, 0.1, 0.3, 1.0),
        prior_rows: Sequence[float] = (2, 16),
        n_folds: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.n_sticks = n_sticks
        self.covariance_type = covariance_type
        self.prior_variances = prior_variances
        self.prior_rows = prior_rows
        self.n_folds = n_folds
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(n_sticks=self.n_sticks)
        check_choice("covariance_type", self.covariance_type, ("full", "diag"))
        check_grids(prior_variances=self.prior_variances, prior_rows=self.prior_rows)
        folds = make_folds(len(rows), self.n_folds, self.random_state)

        def held_out_score(prior: tuple[float, float]) -> float:
            joints = [self._log_joint(self._infer(rows[kept], *prior), rows[held]) for kept, held in folds]
            return sum(logsumexp(joint, axis=1).sum() for joint in joints)

        variance, strength = max(product(self.prior_variances, self.prior_rows), key=held_out_score)
        self.best_params_ = {"prior_variance": variance, "prior_rows": strength}
        self.posterior_ = self._infer(rows, variance, strength, n_init=3)

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return logsumexp(self._log_joint(self.posterior_, rows), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._standardize(X)
        return self._log_joint(self.posterior_, rows).argmax(axis=1)

    def _infer(self, rows: np.ndarray, variance: float, strength: float, n_init: int = 1) -> BayesianGaussianMixture:
        d = rows.shape[1]
        posterior = BayesianGaussianMixture(
            n_components=min(self.n_sticks, len(rows)),
            covariance_type=self.covariance_type,
            weight_concentration_prior=1.0,
            # Means are drawn with their component's covariance over this, so they spread like the rows.
            mean_precision_prior=variance,
            degrees_of_freedom_prior=d + strength,
            covariance_prior=(d + strength) * variance * (np.eye(d) if self._is_full else np.ones(d)),
            # The tolerance is on the bound's total, not its mean.
            tol=1e-4 * len(rows),
            n_init=n_init,
            random_state=self.random_state,
        )
        with ignoring_convergence():
            return posterior.fit(rows)

    @property
    def _is_full(self) -> bool:
        return self.covariance_type == "full"

    def _log_joint(self, posterior: BayesianGaussianMixture, rows: np.ndarray) -> np.ndarray:
        return predictive_log_joint(posterior, rows, self.units_.blur)
