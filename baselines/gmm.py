"""scikit-learn's Gaussian mixture, from its default start."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.mixture import GaussianMixture
from sklearn.utils.validation import check_is_fitted

from mdlbench.adapters.inputs import as_rows, check_counts, check_names
from mdlbench.errors import InputError, check_choice


class GMM(DensityMixin, BaseEstimator):
    """`GaussianMixture` in the data's units, behind a cast to float64: it scores integer rows wrongly.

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
    >>> GMM(2).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        reg_covar: float = 1e-3,
        random_state: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        check_counts(n_components=self.n_components)
        check_choice("covariance_type", self.covariance_type, ("full", "diag"))
        if self.reg_covar < 0:
            raise InputError(f"reg_covar must not be negative; got {self.reg_covar}.")
        check_names(self, X, reset=True)
        rows = as_rows(X, min_rows=max(2, self.n_components))
        self.n_features_in_ = rows.shape[1]
        self.gmm_ = gmm = GaussianMixture(
            self.n_components,
            covariance_type=self.covariance_type,
            reg_covar=self.reg_covar,
            random_state=self.random_state,
            **self._start(rows),
        ).fit(rows)
        self.weights_, self.means_, self.covariances_ = gmm.weights_, gmm.means_, gmm.covariances_
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        rows = self._rows(X)
        return self.gmm_.score_samples(rows)

    def score(self, X: ArrayLike, y: None = None) -> float:
        return float(self.score_samples(X).mean())

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._rows(X)
        return self.gmm_.predict(rows)

    def bic(self, X: ArrayLike) -> float:
        rows = self._rows(X)
        return float(self.gmm_.bic(rows))

    def _start(self, rows: np.ndarray) -> dict[str, Any]:
        """The arguments of `GaussianMixture` that set its start."""
        return {}

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        check_names(self, X)
        return as_rows(X, self.n_features_in_)
