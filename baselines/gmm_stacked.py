"""Many Gaussian mixtures, blended by their cross-validated densities."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

from mdlbench.adapters.inputs import check_counts, check_grids
from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._gaussians import Mixture
from mdlbench.baselines._search import allowed_covariance_types, ignoring_convergence, make_folds
from mdlbench.search.stacking import stacking_shares

# Lighter candidates are dropped: they would cost most of the scoring time.
SMALLEST_SHARE = 1e-6
STACKING_STEPS = 200

Candidate = tuple[int, str, float]


class StackedGMM(StandardizedDensity):
    """Stacks scikit-learn mixtures over a grid, each averaged over its fold fits.

    `shares_` maps each kept (count, covariance type, reg_covar) to its share of the density.

    Parameters
    ----------
    component_counts : sequence of int
    covariance_types : sequence of str
        Those of scikit-learn's to try.
    reg_covars : sequence of float
        The ridges to try, in standardised units.
    n_folds : int, default=5
    random_state : int, optional
    covariance_type : str, default="full"
        The dataset's. "diag" leaves "full" and "tied" out of `covariance_types`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> StackedGMM((1, 2)).fit(X).score_samples(X).shape
    (30,)
    """

    covariance_type = "full"  # for pickles that lack it

    def __init__(
        self,
        component_counts: Sequence[int] = (1, 2, 3, 5, 9),
        covariance_types: Sequence[str] = ("full", "tied", "diag"),
        reg_covars: Sequence[float] = (1e-3, 1e-2, 1e-1),
        n_folds: int = 5,
        random_state: int | None = None,
        covariance_type: str = "full",
    ) -> None:
        self.component_counts = component_counts
        self.covariance_types = covariance_types
        self.reg_covars = reg_covars
        self.n_folds = n_folds
        self.random_state = random_state
        self.covariance_type = covariance_type

    def _fit(self, rows: np.ndarray) -> None:
        folds = make_folds(len(rows), self.n_folds, self.random_state)
        candidates = self._candidates(min(len(kept) for kept, _ in folds))
        # Each fit has its own start, so that averaging also smooths over local optima.
        starts = np.random.RandomState(self.random_state)
        fits: dict[Candidate, list[Mixture]] = {candidate: [] for candidate in candidates}
        held_out = np.empty((len(rows), len(candidates)))
        for (column, candidate), (kept, held) in product(enumerate(candidates), folds):
            fits[candidate].append(self._fit_candidate(candidate, rows[kept], starts))
            held_out[held, column] = fits[candidate][-1].log_density(rows[held])

        shares = stacking_shares(held_out.T, np.ones(len(rows)), STACKING_STEPS, SMALLEST_SHARE)
        self.shares_ = {each: float(share) for each, share in zip(candidates, shares, strict=True) if share}
        self.members_ = [
            Mixture.blend(fits[candidate], [share / len(folds)] * len(folds))
            for candidate, share in self.shares_.items()
        ]
        self.leader_ = self._fit_candidate(candidates[shares.argmax()], rows, starts)

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return logsumexp(np.hstack([member.log_joint(rows) for member in self.members_]), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The clusters of the candidate with the largest share, refitted to all the training rows."""
        rows = self._standardize(X)
        return self.leader_.predict(rows)

    def _candidates(self, n_rows: int) -> list[Candidate]:
        check_grids(component_counts=self.component_counts, reg_covars=self.reg_covars)
        for count in self.component_counts:
            check_counts(component_counts=count)
        counts = [min(count, n_rows) for count in self.component_counts]
        kinds = allowed_covariance_types(self.covariance_types, self.covariance_type)
        return list(dict.fromkeys(product(counts, kinds, self.reg_covars)))

    def _fit_candidate(self, candidate: Candidate, rows: np.ndarray, starts: np.random.RandomState) -> Mixture:
        count, covariance_type, reg_covar = candidate
        gmm = GaussianMixture(count, covariance_type=covariance_type, reg_covar=reg_covar, random_state=starts)
        with ignoring_convergence():
            gmm.fit(rows)
        return Mixture.from_sklearn(gmm).widened(self.units_.blur)
