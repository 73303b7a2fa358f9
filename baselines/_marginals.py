"""The density of one column on its own, for each family, and its division into a few states."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp

from mdlbench.baselines.gmm_bic import BicGMM
from mdlbench.errors import check_choice

_FEWEST_ROWS_TO_SEARCH, _MOST_COMPONENTS = 4, 4


class Marginal(NamedTuple):
    """A mixture of SciPy distributions. Its states are the intervals up to each of `edges`, and the one beyond."""

    weights: np.ndarray
    components: stats.rv_continuous  # frozen, with an entry for each weight
    edges: np.ndarray

    def log_density(self, values: np.ndarray) -> np.ndarray:
        """0 for a missing value."""
        log_densities = getattr(self.components, "logpdf", None) or self.components.logpmf
        return np.where(np.isnan(values), 0, logsumexp(log_densities(values[:, None]), axis=1, b=self.weights))

    def states(self, values: np.ndarray) -> np.ndarray:
        """`(n, states)` indicators, with none for a missing value."""
        return np.eye(len(self.edges) + 1)[np.searchsorted(self.edges, values)] * ~np.isnan(values)[:, None]

    @property
    def masses(self) -> np.ndarray:
        return np.diff(self.components.cdf(self.edges[:, None]) @ self.weights, prepend=0, append=1)


def fit_marginal(
    values: np.ndarray, family: str, levels: int, blur: float, n_bins: int, smoothing: float, seed: int
) -> Marginal:
    """Smoothed shares for categories, a negative binomial for counts, and a mixture by BIC for measurements."""
    values = values[~np.isnan(values)]
    if levels:
        shares = (np.bincount(values.astype(int), minlength=levels) + smoothing) / (len(values) + levels * smoothing)
        return Marginal(np.ones(1), stats.rv_discrete(values=(np.arange(levels), shares))(), np.arange(levels - 1))
    edges = np.unique(np.quantile(values, np.arange(1, n_bins) / n_bins, method="lower"))
    edges = edges[edges < values.max()]
    check_choice("This baseline's family for numbers", family, ("gaussian", "poisson", "negative_binomial"))
    if family != "gaussian":
        mean = (values.sum() + smoothing) / len(values)
        # At least as wide as a Poisson whose rate is known from these rows only.
        share = mean / max(values.var(), mean * (1 + 1 / len(values)))
        return Marginal(np.ones(1), stats.nbinom(mean * share / (1 - share), share), edges)
    if len(values) < _FEWEST_ROWS_TO_SEARCH:
        return Marginal(np.ones(1), stats.norm(), edges)
    gmm = BicGMM(_MOST_COMPONENTS, ("diag",), n_init=1, random_state=seed).fit(values[:, None])
    # A new row is also uncertain by as much as each component's own mean and variance are.
    rows = np.maximum(gmm.weights_ * len(values), 1)
    variances = np.maximum(gmm.covariances_[:, 0], blur) * (1 + 1 / rows)
    return Marginal(gmm.weights_, stats.t(rows, gmm.means_[:, 0], np.sqrt(variances)), edges)
