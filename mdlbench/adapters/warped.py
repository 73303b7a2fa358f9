"""Any density estimator on warped columns, scored in the data's units."""

import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mdlbench.adapters.inputs import as_rows, check_names
from mdlbench.data.joint_warps import MOST_WARPED_COLUMNS, learn_joint_warps
from mdlbench.data.warps import can_warp
from mdlbench.errors import InputError
from mdlbench.families import GAUSSIAN
from mdlbench.families.base.warp import Warp

# A *guide* is a small Gaussian mixture, within whose components the warps are learned.
_GUIDE_COUNTS = (1, 2, 3, 4, 6, 9)
_ROWS_A_COMPONENT = 6  # at least, in a guide
_MOST_ROWS = 2000  # that the warps are learned from
_TURNS = 2  # of learning the warps and fitting the guide
# What a fitted model says that does not depend on the columns' units.
_PASSED_ON = ("best_params_", "converged_", "count_posterior_", "diagnostics_", "families_", "layers_")


def _warp(numbers: np.ndarray, warps: dict[int, Warp]) -> tuple[np.ndarray, np.ndarray]:
    """Return the warped numbers, and each row's log-Jacobian over the values that it has."""
    warped, log_jacobians = numbers.copy(), np.zeros(len(numbers))
    for place, warp in warps.items():
        warped[:, place] = warp.forward(numbers[:, place])
        log_jacobians += np.nan_to_num(warp.log_slope(warped[:, place]))
    return warped, log_jacobians


def _fit_guide(numbers: np.ndarray, warps: dict[int, Warp], count: int, seed: int) -> tuple[float, np.ndarray]:
    """Fit a mixture with one covariance to the warped numbers. Return its cost in nats, and its responsibilities.

    The cost is half the BIC in the data's units, and a nat for each warp, as in AIC.
    """
    warped, log_jacobians = _warp(numbers, warps)
    scaler = StandardScaler().fit(warped)
    scaled = scaler.transform(warped)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        guide = GaussianMixture(count, covariance_type="tied", reg_covar=1e-4, random_state=seed).fit(scaled)
    log_jacobian = log_jacobians.sum() - len(numbers) * np.log(scaler.scale_).sum()
    return guide.bic(scaled) / 2 - log_jacobian + len(warps), guide.predict_proba(scaled)


def choose_warps(numbers: np.ndarray, random: np.random.Generator) -> dict[int, Warp]:
    """AutoN's joint warps, learned within the components of a guide. The least costly guide decides, warped or not."""
    some = pd.DataFrame(numbers[random.permutation(len(numbers))[:_MOST_ROWS]])
    numbers = some.fillna(some.median()).fillna(0).to_numpy()
    may_warp = can_warp(numbers)
    if not may_warp.any() or len(may_warp) > MOST_WARPED_COLUMNS:
        return {}
    seed = int(random.integers(2**31))
    tried: list[tuple[float, dict[int, Warp]]] = []
    for count in (count for count in _GUIDE_COUNTS if count * _ROWS_A_COMPONENT <= len(numbers)):
        cost, responsibilities = _fit_guide(numbers, {}, count, seed)
        tried.append((cost, {}))
        for _ in range(_TURNS):
            warps = learn_joint_warps(numbers, responsibilities, may_warp)
            cost, responsibilities = _fit_guide(numbers, warps, count, seed)
        tried.append((cost, warps))
    return min(tried, key=lambda each: each[0])[1]


class Warped(DensityMixin, BaseEstimator):
    """Fits a density to warped columns, and adds the warps' log-Jacobian to its scores. This is `+model.warp=true`.

    A warp keeps its column's median, and has a slope of 1 there, so the model's priors and ridges keep their meaning.

    Parameters
    ----------
    estimator : object
        With `fit(X)` and `score_samples(X)`. It gets a frame if `X` is one.
    columns : sequence of int, optional
        The positions of the columns that may be warped. By default, all that hold numbers.
    random_state : int, optional

    Attributes
    ----------
    estimator_ : object
        The fitted copy. Its parameters are in the warped units.
    warps_ : dict
        The warp of each column that has one, by position.

    Examples
    --------
    >>> X = np.random.default_rng(0).lognormal(size=(200, 2))
    >>> bool(Warped(GaussianMixture(1)).fit(X).score(X) > GaussianMixture(1).fit(X).score(X) + 1)
    True
    """

    def __init__(self, estimator: Any, columns: Sequence[int] | None = None, random_state: int | None = None) -> None:
        self.estimator = estimator
        self.columns = columns
        self.random_state = random_state

    def _learn(self, X: ArrayLike, weights: ArrayLike | None) -> None:
        check_names(self, X, reset=True)
        table = pd.DataFrame(X).infer_objects()
        self.n_features_in_ = table.shape[1]
        numeric = [place for place, dtype in enumerate(table.dtypes) if dtype.kind in "fiu"]
        places = [place for place in numeric if self.columns is None or place in self.columns]
        self.warps_: dict[int, Warp] = {}
        self._shifts: dict[int, float] = {}
        if places:
            numbers = as_rows(table.iloc[:, places], gaps=True)
            numbers = numbers if weights is None else numbers[np.asarray(weights) > 0]
            for position, warp in choose_warps(numbers, np.random.default_rng(self.random_state)).items():
                median = np.nanmedian(numbers[:, position], keepdims=True)
                self.warps_[places[position]] = warp
                self._shifts[places[position]] = (median - warp.forward(median)).item()
        self.estimator_ = clone(self.estimator, safe=False)

    def _transformed(self, X: ArrayLike) -> tuple[Any, np.ndarray]:
        """Return a warped copy of the table, which is a frame if `X` is one, and each row's log-Jacobian."""
        check_is_fitted(self)
        check_names(self, X)
        table = pd.DataFrame(X).copy()
        if table.shape[1] != self.n_features_in_:
            raise InputError(f"The model was fitted to {self.n_features_in_} columns, got {table.shape[1]}.")
        numbers = table.iloc[:, list(self.warps_)].to_numpy(float, na_value=np.nan)
        warped, log_jacobians = _warp(numbers, dict(enumerate(self.warps_.values())))
        for place, values in zip(self.warps_, warped.T, strict=True):
            table.isetitem(place, values + self._shifts[place])
        return table if isinstance(X, pd.DataFrame) else table.to_numpy(copy=True), log_jacobians

    def fit(self, X: ArrayLike, y: None = None, **weighing: ArrayLike) -> Self:
        """A `sample_weight` goes to the estimator. The warps see only which rows have a weight."""
        self._learn(X, weighing.get("sample_weight"))
        self.estimator_.fit(self._transformed(X)[0], **weighing)
        kinds = list(getattr(self.estimator_, "families_", {}).values())
        if masses := [place for place, kind in enumerate(kinds) if place in self.warps_ and kind != GAUSSIAN]:
            raise InputError(f"Only a density can be warped, and the model gives column {masses[0]} a mass.")
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The normalised log-density of each row, in the data's units."""
        table, log_jacobians = self._transformed(X)
        scores = np.asarray(self.estimator_.score_samples(table), float)
        if scores.shape != log_jacobians.shape:
            raise InputError(f"score_samples returned shape {scores.shape} for {len(table)} rows.")
        return scores + log_jacobians

    def score(self, X: ArrayLike, y: None = None) -> float:
        return float(self.score_samples(X).mean())

    @available_if(lambda self: hasattr(self.estimator, "fit_predict"))
    def fit_predict(self, X: ArrayLike, **weighing: ArrayLike) -> np.ndarray:
        self._learn(X, weighing.get("sample_weight"))
        return self.estimator_.fit_predict(self._transformed(X)[0], **weighing)

    @property
    def predict(self) -> Callable[..., np.ndarray]:
        """The estimator's own, if it has one, with its signature: some take a `layer`."""
        own = getattr(self, "estimator_", self.estimator).predict
        return wraps(own)(lambda X, **keywords: own(self._transformed(X)[0], **keywords))

    def __getattr__(self, name: str) -> Any:
        if name not in _PASSED_ON:
            raise AttributeError(f"'Warped' object has no attribute {name!r}")
        return getattr(self.estimator_, name)
