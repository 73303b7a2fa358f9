"""Independent columns of any families: the floor that a model of their dependence must beat."""

from collections.abc import Mapping

import numpy as np

from mdlbench.adapters.standardized import StandardizedDensity
from mdlbench.baselines._marginals import fit_marginal
from mdlbench.errors import check_number


class Independent(StandardizedDensity):
    """The product of each column's own density. Missing values are marginalised.

    Parameters
    ----------
    family : str or dict, default="auto"
        As for `SoftN`. Ordinal columns are taken as categorical.
    smoothing : float, default=0.5
        The rows that are added to each category.
    random_state : int, optional

    Examples
    --------
    >>> np.exp(Independent().fit([["a"], ["a"], ["a"], ["b"]]).score_samples([["a"], ["b"]]))
    array([0.7, 0.3])
    """

    _takes_gaps = True
    n_bins = 1

    def __init__(self, family: str | Mapping = "auto", smoothing: float = 0.5, random_state: int | None = None) -> None:
        self.family = family
        self.smoothing = smoothing
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_number("smoothing", self.smoothing, 1e-9)
        seed = int(np.random.default_rng(self.random_state).integers(2**31))
        columns = zip(rows.T, self._families, self._levels, self.units_.blur, strict=True)
        self.marginals_ = [fit_marginal(*column, self.n_bins, self.smoothing, seed) for column in columns]

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        return np.sum([own.log_density(values) for own, values in zip(self.marginals_, rows.T, strict=True)], axis=0)
