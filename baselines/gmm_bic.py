"""A Gaussian mixture whose component count and covariance type are chosen by BIC."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

from mdlbench.adapters.inputs import check_counts, check_grids
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._gaussians import Mixture
from mdlbench.baselines._search import (
    SKLEARN_COVARIANCE_TYPES,
    allowed_covariance_types,
    ignoring_convergence,
    make_folds,
)

# BIC is a large-sample rule. With fewer rows than this per component it prefers a spike on every row.
MIN_ROWS_PER_COMPONENT = 5


class BicGMM(StandardizedDensity):
    """The lowest BIC among scikit-learn mixtures that have enough rows for their covariances.

    BIC would always take the smallest of `reg_covars`, so cross-validation chooses it afterwards.
    `best_params_` holds the choices. `covariances_` is (k, d, d) for full or tied, else (k, d).

    Parameters
    ----------
    max_components : int, default=9
    covariance_types : sequence of str
        Those of scikit-learn's to try.
    reg_covars : sequence of float
        The ridges to try, in standardised units.
    n_init, n_folds : int, default=2 and 5
    random_state : int, optional
    covariance_type : str, default="full"
        The dataset's. "diag" leaves "full" and "tied" out of `covariance_types`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> BicGMM(2).fit(X).score_samples(X).shape
    (30,)
    """

    covariance_type = "full"  # for pickles that lack it

    def __init__(
        self,
        max_components: int = 9,
        covariance_types: Sequence[str] = SKLEARN_COVARIANCE_TYPES,
        reg_covars: Sequence[float] = (1e-3, 1e-2, 1e-1),
        n_init: int = 2,
        n_folds: int = 5,
        random_state: int | None = None,
        covariance_type: str = "full",
    ) -> None:
        self.max_components = max_components
        self.covariance_types = covariance_types
        self.reg_covars = reg_covars
        self.n_init = n_init
        self.n_folds = n_folds
        self.random_state = random_state
        self.covariance_type = covariance_type

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(max_components=self.max_components, n_init=self.n_init)
        check_grids(reg_covars=self.reg_covars)
        with ignoring_convergence():
            gmm = self._choose_ridge(self._choose_structure(rows), rows)
        chosen = ("n_components", "covariance_type", "reg_covar")
        self.best_params_ = {name: getattr(gmm, name) for name in chosen}
        self.mixture_ = Mixture.from_sklearn(gmm).widened(self.units_.blur)
        self.weights_, self.means_, self.covariances_ = self.mixture_.in_data_units(self.units_)

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return self.mixture_.log_density(rows)

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._standardize(X)
        return self.mixture_.predict(rows)

    def _choose_structure(self, rows: np.ndarray) -> GaussianMixture:
        most = min(self.max_components, max(1, len(rows) // MIN_ROWS_PER_COMPONENT))
        kinds = allowed_covariance_types(self.covariance_types, self.covariance_type)
        base = GaussianMixture(reg_covar=min(self.reg_covars), n_init=self.n_init, random_state=self.random_state)
        fits = (
            clone(base).set_params(n_components=count, covariance_type=kind).fit(rows)
            for count, kind in product(range(1, most + 1), kinds)
        )
        return min(fits, key=lambda gmm: (_has_collapsed(gmm, len(rows)), gmm.bic(rows)))

    def _choose_ridge(self, gmm: GaussianMixture, rows: np.ndarray) -> GaussianMixture:
        folds = make_folds(len(rows), self.n_folds, self.random_state)

        def held_out_score(candidate: GaussianMixture) -> float:
            return sum(candidate.fit(rows[kept]).score_samples(rows[held]).sum() for kept, held in folds)

        candidates = (clone(gmm).set_params(reg_covar=reg_covar) for reg_covar in self.reg_covars)
        return max(candidates, key=held_out_score).fit(rows)


def _has_collapsed(gmm: GaussianMixture, n_rows: int) -> bool:
    """Whether some covariance would be singular but for `reg_covar`: BIC rewards such spikes."""
    k, d = gmm.means_.shape
    if gmm.covariance_type == "tied":
        return n_rows - k < d
    rows_needed = d + 1 if gmm.covariance_type == "full" else 2
    return round(gmm.weights_.min() * n_rows) < rows_needed
