"""AutoN: a network that chooses its own shape, links and strengths from the training rows."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm import tqdm

from mdlbench.arrays.backends import choose_backend
from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators import saving
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.folds import FOLDS, Folds
from mdlbench.estimators.inputs import Bounding, Seed, TableLike
from mdlbench.estimators.intervals import Refit
from mdlbench.estimators.networks import SoftN, check_shape_link
from mdlbench.estimators.search import Found, Search
from mdlbench.estimators.setups import Parts
from mdlbench.estimators.stack import Stacker
from mdlbench.estimators.views import Views
from mdlbench.network.iteration import LINKS
from mdlbench.tables.kinds import GAUSSIAN
from mdlbench.tables.schema import Schema

_MOST_EFFORT = 1000
_SHARED = ("family", "standardize", "dtype", "backend", "blur", "bounds", "zero_inflated")


class AutoN(MixtureEstimator):
    """A density and a clustering with nothing to tune.

    The density (`score_samples`, `sample`, `impute`) is a stack of cross-validated networks. The
    clustering (`predict`, `layers_`, `means_` and the other fitted attributes of `SoftN`) is that of
    `best_estimator_`, one readable network. docs/auton.md states the rules.

    Parameters
    ----------
    family : str or dict, default="gaussian"
        As for `SoftN`.
    covariance_type : {"auto", "full", "diag", "spherical", "tied", "tied_diag"}, default="auto"
        "auto" is full up to 64 Gaussian columns, and diagonal beyond; from 16, the stack also tries factors.
    criterion : {"cv", "mdl"}, default="cv"
        "mdl" fits one network, whose first width minimises the description length.
    max_cells : int, optional
        The widest first layer to try. By default it grows with the rows: to 64, or more in a long table's stack.
    links : str or sequence of str, default="auto"
        The links to try. "auto" is "shape" if cells have covariances of their own, and "reverse" if not.
    stack : bool, default=True
        Whether the density is the stack, or `best_estimator_` alone.
    tails : bool or "fixed", default=True
        Whether the density's cells have Student-t tails. "fixed" ones only allow for the error of their estimates.
    standardize : bool, default=True
        As for `SoftN`.
    random_state : int or RandomState, optional
        Decides the folds and the starts.
    verbose : bool, default=False
        Show progress.
    dtype, backend : str, default="float64" and "auto"
        As for `SoftN`.
    warp : bool, default=True
        Whether the stack also tries warped columns.
    effort : float, default=1.0
        Multiplies the work that the stack may do. It counts arithmetic, not seconds, so a seed decides the result.
    blur : float or "auto", default="auto"
        As for `SoftN`. With a number, repeated values are not spread out, and nothing is warped.
    bounds, zero_inflated : optional
        As for `SoftN`.

    Attributes
    ----------
    best_estimator_ : SoftN
        The readable network, fitted to all rows.
    best_params_ : dict
        Its `layers`, `link` and `strength`.
    cv_results_ : dict of ndarray of shape (n_candidates,)
        Ready for `pandas.DataFrame`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from mdlbench import AutoN
    >>> X, _ = make_blobs(200, centers=[[0, 0], [9, 9]], random_state=0)
    >>> AutoN(random_state=0).fit(X).best_params_["layers"]
    (2, 1)
    """

    def __init__(
        self,
        *,
        family: str | Mapping = GAUSSIAN,
        covariance_type: str = "auto",
        criterion: str = "cv",
        max_cells: int | None = None,
        links: str | Sequence[str] = "auto",
        stack: bool = True,
        tails: bool | str = True,
        standardize: bool = True,
        random_state: Seed = None,
        verbose: bool = False,
        dtype: str = "float64",
        backend: str = "auto",
        warp: bool = True,
        effort: float = 1.0,
        blur: float | str = "auto",
        bounds: Bounding = None,
        zero_inflated: Sequence[str | int] | None = None,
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
        self.backend = backend
        self.warp = warp
        self.effort = effort
        self.blur = blur
        self.bounds = bounds
        self.zero_inflated = zero_inflated

    def _check_settings(self) -> None:
        self._check_shared_settings("auto")
        check_choice("criterion", self.criterion, ("cv", "mdl"))
        for name in ("stack", "warp"):
            check_choice(name, getattr(self, name), (True, False))
        check_choice("tails", self.tails, (True, False, "fixed"))
        check_number("effort", self.effort, 0.01, most=_MOST_EFFORT)
        if self.max_cells is not None:
            check_number("max_cells", self.max_cells, 1, kind=Integral)

    def _links(self, schema: Schema) -> list[str]:
        if self.links == "auto":
            return ["shape" if schema.continuous and not schema.observer.family.tied else "reverse"]
        links = [self.links] if isinstance(self.links, str) else list(self.links)
        for link in links or [""]:
            check_choice("Each of links", link, LINKS)
        if "shape" in links:
            check_shape_link(schema, 'links="auto"')
        return links

    def fit(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        self._check_settings()
        training, _ = self._training(X, sample_weight, 1, (16,), FOLDS)
        if training.rows < 2:
            raise InputError("AutoN needs at least 2 rows of positive weight, to hold one out.")
        shared = {name: getattr(self, name) for name in _SHARED}
        template = self._with_columns(SoftN(covariance_type=training.schema.covariance_type, **shared))
        template._plan(training.schema, training.rows)  # which checks the blur
        search = Search(template, training, np.random.default_rng(self._seed()), self.max_cells, self.verbose)
        links = self._links(training.schema)
        found = search.by_description_length() if self.criterion == "mdl" else self._by_error(search, links)
        found.network._adopt(found.network._model.by_size())
        self._adopt_search(*found)
        for warning in findings(training, self._model.network, self.best_estimator_.link, auto=True)[0]:
            warnings.warn(warning, stacklevel=2)
        return self

    fit.__doc__ = SoftN.fit.__doc__

    def _by_error(self, search: Search, links: list[str]) -> Found:
        training, fits_tails = search.training, self.tails not in (False, "fixed")
        parts = Parts(self.warp and self.blur == "auto", fits_tails, factors=self.covariance_type == "auto")
        with tqdm(desc="AutoN", unit=" networks", disable=not self.verbose) as progress:
            folds = Folds(min(FOLDS, training.rows), choose_backend(self.backend), search.random, progress)
            stacker = Stacker(folds, links, parts, self.effort, self.max_cells, self.standardize)
            return search.by_error(stacker, self.stack, bool(self.tails) and training.schema.continuous > 0)

    def _adopt_search(self, network: SoftN, stack: Views, results: dict[str, np.ndarray]) -> None:
        self._adopt(network._model._replace(stack=stack))
        self.best_estimator_, self.cv_results_ = network, results
        self.best_params_ = {name: getattr(network, name) for name in ("layers", "link", "strength")}

    def _sampled_labels(self, rows: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
        return self._model.network.density.ask("likeliest", self._model.schema.encode(rows)[None])[0]

    def _refit(self) -> Refit:
        return self.best_estimator_._refit()

    def _saved(self) -> tuple[saving.Header, saving.Arrays]:
        header = {"network": self.best_estimator_._description(), "search": self._description()}
        return header, saving.prefixed("cv_results", self.cv_results_)
