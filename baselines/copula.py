"""A vine copula from pyvinecopulib, on margins that are mixtures."""

from collections.abc import Sequence

import numpy as np
import pyvinecopulib as vines
from scipy.special import logsumexp

from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._marginals import fit_marginal
from mdlbench.errors import InputError, check_choice
from mdlbench.families import GAUSSIAN

# The families that each vine chooses its pairs from, and how. On a wide table, a free choice overfits.
VINES = {
    "flexible": (("indep", "gaussian", "student", "clayton", "gumbel", "frank", "joe", "tll"), "aic"),
    "elliptical": (("indep", "gaussian", "student"), "bic"),
}


class VineCopula(StandardizedDensity):
    """The product of each column's density and a copula, which is the mean of some vines.

    The library's own kernel margins give no density to a row far from the training rows, so they are not used.

    Parameters
    ----------
    kinds : sequence of {"flexible", "elliptical"}
        The vines to fit. The first may use skewed and nonparametric pairs, and the second Gaussian and Student-t ones.
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> VineCopula().fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(self, kinds: Sequence[str] = tuple(VINES), random_state: int | None = None) -> None:
        self.kinds = kinds
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        if isinstance(self.kinds, str) or not self.kinds:
            raise InputError(f"kinds must list one or more of {list(VINES)}; got {self.kinds!r}.")
        for kind in self.kinds:
            check_choice("Each of kinds", kind, VINES)
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        self.margins_ = [
            fit_marginal(values, GAUSSIAN, levels=0, blur=blur, n_bins=1, smoothing=0, seed=seed)
            for values, blur in zip(rows.T, self.units_.blur, strict=True)
        ]
        ranks = self._ranks(rows)
        self.vines_ = []
        for names, criterion in map(VINES.__getitem__, self.kinds):
            families = [getattr(vines.BicopFamily, name) for name in names]
            controls = vines.FitControlsVinecop(family_set=families, selection_criterion=criterion)
            self.vines_.append(vines.Vinecop.from_data(ranks, controls=controls))

    def _ranks(self, rows: np.ndarray) -> np.ndarray:
        """Each value's cumulative probability under its margin."""
        pairs = zip(self.margins_, rows.T, strict=True)
        ranks = np.array([margin.components.cdf(values[:, None]) @ margin.weights for margin, values in pairs])
        return ranks.clip(0, 1).T

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        margins = sum(margin.log_density(values) for margin, values in zip(self.margins_, rows.T, strict=True))
        ranks = self._ranks(rows)
        return margins + logsumexp([vine.logpdf(ranks) for vine in self.vines_], axis=0, b=1 / len(self.vines_))
