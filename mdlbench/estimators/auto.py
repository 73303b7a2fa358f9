"""AutoN: a network that chooses its own shape, links and strengths from the training rows."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.encoding import GAUSSIANS, Layout
from mdlbench.estimators.mixture import Mixture
from mdlbench.estimators.networks import SoftN
from mdlbench.estimators.search import FOLDS, Search
from mdlbench.network.iteration import LINKS

_WIDEST_FULL = 64
_FROM_NETWORK = (
    "weights_",
    "means_",
    "covariances_",
    "probabilities_",
    "families_",
    "layers_",
    "cost_history_",
    "n_iter_",
    "converged_",
    "empty_cells_",
    "collapsed_cells_",
)


class AutoN(MixtureEstimator):
    """A density and a clustering with nothing to tune.

    The density (`score_samples`, `sample`, `impute`) is a stack of cross-validated networks. The
    clustering (`predict`, `layers_`, `means_` and the other fitted attributes of `SoftN`) is that of
    `best_estimator_`, one readable network. docs/auton.md states the rules.

    Parameters
    ----------
    family, standardize, random_state, dtype : as for `SoftN`.
    covariance_type : as for `SoftN`, or "auto": full up to 64 Gaussian columns, and diagonal beyond.
    criterion : "cv", or "mdl" to fit one network whose first width minimises the description length.
    max_cells : the widest first layer to try. By default that grows with the rows, up to 64.
    links : the links to try. "auto" is "shape" if a column is Gaussian, and "reverse" if none is.
    stack : whether the density is the stack, or `best_estimator_` alone.
    tails : whether the density's cells have Student-t tails, to allow for the error of their estimates.
    verbose : show progress.

    Attributes
    ----------
    best_estimator_ : a fitted `SoftN`.
    best_params_ : its `layers`, `link` and `strength`.
    cv_results_ : a dict of arrays with an entry for each candidate, ready for `pandas.DataFrame`.
    """

    weights_: np.ndarray
    layers_: list

    def __init__(
        self,
        *,
        family: Any = "gaussian",
        covariance_type: str = "auto",
        criterion: str = "cv",
        max_cells: int | None = None,
        links: str | Sequence[str] = "auto",
        stack: bool = True,
        tails: bool = True,
        standardize: bool = True,
        random_state: Any = None,
        verbose: bool = False,
        dtype: str = "float64",
    ) -> None:
        self.family = family
        self.covariance_type = covariance_type
        self.criterion = criterion
        self.max_cells = max_cells
        self.links = links
        self.stack = stack
        self.tails = tails
        self.standardize = standardize
        self.random_state = random_state
        self.verbose = verbose
        self.dtype = dtype

    def _check_settings(self) -> None:
        self._check_shared_settings(("auto", *GAUSSIANS))
        check_choice("criterion", self.criterion, ("cv", "mdl"))
        for name in ("stack", "tails"):
            check_choice(name, getattr(self, name), (True, False))
        if self.max_cells is not None:
            check_number("max_cells", self.max_cells, 1, kind=Integral)

    def _layout(self, table: Any, covariance_type: str) -> Layout:
        layout = super()._layout(table, "full" if covariance_type == "auto" else covariance_type)
        return (
            Layout(layout.columns, "diag") if covariance_type == "auto" and layout.gaussians > _WIDEST_FULL else layout
        )

    def _links(self, layout: Layout) -> list[str]:
        if self.links == "auto":
            return ["shape" if layout.gaussians else "reverse"]
        links = [self.links] if isinstance(self.links, str) else list(self.links)
        for link in links or [""]:
            check_choice("Each of links", link, LINKS)
        if "shape" in links and not layout.gaussians:
            raise InputError('The "shape" link ties covariances, and no column is Gaussian. Use links="auto".')
        return links

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Fit to `(rows, columns)` data, where NaN is missing. `sample_weight` counts each row."""
        self._check_settings()
        training = self._training(X, sample_weight, 1, 16 * FOLDS, self.covariance_type)
        if len(training.numbers) < 2:
            raise InputError("AutoN needs at least 2 rows of positive weight, to hold one out.")
        search = Search(self, training, self._links(training.layout), np.random.default_rng(self._seed()))
        self._adopt(*(search.by_description_length() if self.criterion == "mdl" else search.by_held_out_error()))
        self.best_estimator_._warn(training, auto=True)
        return self

    def _adopt(self, network: SoftN, density: Mixture, results: dict[str, np.ndarray]) -> None:
        self.best_estimator_, self._mixture, self.cv_results_ = network, density, results
        self.best_params_ = {name: getattr(network, name) for name in ("layers", "link", "strength")}
        for name in _FROM_NETWORK:
            setattr(self, name, getattr(network, name))

    def predict(self, X: Any, layer: int = 1) -> np.ndarray:
        """Each row's cell in a layer of `best_estimator_`."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X, layer)

    def predict_proba(self, X: Any, layer: int = 1) -> np.ndarray:
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X, layer)

    def bic(self, X: Any) -> float:
        check_is_fitted(self)
        return self.best_estimator_.bic(X)

    def mdl(self, X: Any) -> float:
        check_is_fitted(self)
        return self.best_estimator_.mdl(X)

    def _sampled_cells(self, numbers: np.ndarray, drawn_from: np.ndarray) -> np.ndarray:
        return self.best_estimator_._mixture.likeliest_cell(numbers)
