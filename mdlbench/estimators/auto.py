"""AutoN: a network that chooses its own shape and priors from the training rows."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mdlbench.arrays.workers import taking_threads_from_blas
from mdlbench.data.columns import BY_TYPE
from mdlbench.data.domains import Domains
from mdlbench.data.options import Bounding
from mdlbench.data.schema import Schema
from mdlbench.engine.links import LINKS
from mdlbench.engine.spec import Restarts, Spec, check_shape_link, check_spec
from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.inputs import Seed, TableLike, blur_from, is_auto, seed_from
from mdlbench.estimators.networks import SoftN, network_of
from mdlbench.model import saving
from mdlbench.model.density import Density
from mdlbench.model.numbering import numbered_by_size
from mdlbench.search.density.find import find_by_description_length, find_by_held_out_error
from mdlbench.search.density.options import FOLDS, DensityOptions
from mdlbench.search.density.shapes import MOST_CAREFUL_CELLS
from mdlbench.search.description_length import DescribedTrial

_MOST_EFFORT = 1000
# The arguments that the readable network has too.
_SHARED = ("family", "standardize", "dtype", "backend", "blur", "bounds", "zero_inflated")


class AutoN(MixtureEstimator):
    """A density and a clustering with nothing to tune.

    The density (`score_samples`, `sample`, `impute`) is a stack of cross-validated networks. The
    clustering (`predict`, `layers_`, `means_` and the other fitted attributes of `SoftN`) is that of
    `best_estimator_`, one readable network. docs/auton.md says how it works.

    Parameters
    ----------
    family : str or dict, default="by_type"
        As for `SoftN`. "by_type" takes numbers as Gaussian, and text, booleans and pandas' categories as categories.
    covariance_type : {"auto", "full", "diag", "spherical", "tied", "tied_diag"}, default="auto"
        "auto" is full up to 64 Gaussian columns, and diagonal beyond; from 16, the stack also tries factors.
    criterion : {"cv", "mdl"}, default="cv"
        "mdl" fits one network, whose widths and depth minimise the description length.
    max_cells : int, optional
        The widest first layer to try. By default it grows with the rows: to 64, or more in a long table's stack.
    links : str or sequence of str, default="auto"
        The links to try. "auto" is "conjugate", whose strengths are learned. The others have a strength of 1.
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
        The readable network: the candidate of the shortest description, fitted to all rows. It is part of the stack.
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
        family: str | Mapping = BY_TYPE,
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

    def _links(self, schema: Schema) -> tuple[str, ...]:
        if is_auto(self.links):
            return ("conjugate",)
        links = (self.links,) if isinstance(self.links, str) else tuple(self.links)
        for link in links or [""]:
            check_choice("Each of links", link, LINKS)
        if "shape" in links:
            check_shape_link(schema, 'links="auto"')
        return links

    def _options(self, spec: Spec, schema: Schema) -> DensityOptions:
        check_spec(spec, schema)
        return DensityOptions(
            spec=spec,
            links=self._links(schema),
            max_cells=self.max_cells,
            stacks=self.stack,
            has_tails=bool(self.tails),
            fits_tails=self.tails not in (False, "fixed"),
            tries_warps=self.warp and spec.blur is None,
            tries_factors=self.covariance_type == "auto",
            effort=self.effort,
        )

    def fit(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        self._check_settings()
        spec = Spec((1,), blur=blur_from(self.blur), dtype=self.dtype, backend=self.backend)
        typical_batch = replace(spec, layers=(MOST_CAREFUL_CELLS,), restarts=Restarts(FOLDS))
        data, _ = self._begin_fit(X, sample_weight, typical_batch, fewest_rows=1)
        if data.rows < 2:
            raise InputError("AutoN needs at least 2 rows of positive weight, to hold one out.")
        options = self._options(spec, data.schema)
        find = find_by_description_length if self.criterion == "mdl" else find_by_held_out_error
        seed = seed_from(self.random_state)
        with self._showing_progress("networks"), taking_threads_from_blas():
            found = find(data, options, np.random.default_rng(seed))
        network, model = self._as_estimator(found.readable, Domains.of(X, found.rows)), found.readable.model
        self._show_search(network, found.stack, found.results)
        # With distant groups, only the readable network covers all rows by itself.
        self.note_rows(data, seed, density=(model.predictive,) if found.has_distant_groups else ())
        for warning in findings(found.rows.warped(model.schema.warps), network.model_, network.link, for_auton=True)[0]:
            warnings.warn(warning, stacklevel=2)
        return self

    fit.__doc__ = SoftN.fit.__doc__

    def _as_estimator(self, readable: DescribedTrial, domains: Domains) -> SoftN:
        spec, seed, model = readable.candidate.spec, readable.seed, readable.model
        shared = {name: getattr(self, name) for name in _SHARED}
        chosen = {"warp": bool(model.schema.warps), "tails": spec.tails, "random_state": seed}
        return network_of(numbered_by_size(model)._replace(domains=domains), spec, self._is_named, **shared, **chosen)

    def _show_search(self, network: SoftN, stack: Density, results: dict[str, np.ndarray]) -> None:
        self._show(network.model_._replace(stack=stack))
        self.best_estimator_ = network
        self.best_params_ = {name: getattr(network, name) for name in ("layers", "link", "strength")}
        self.cv_results_ = results

    def restore_search(self, network: SoftN, arrays: saving.Arrays) -> None:
        """Take back what `save` wrote besides the model, which must have been set."""
        self._show_search(network, self.model_.stack, saving.under("cv_results", arrays))

    def _sampled_labels(self, rows: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
        return self.model_.assign(self.model_.schema.read(rows))

    def _refit(self) -> tuple[Spec, np.ndarray]:
        return self.best_estimator_.to_spec(), np.eye(self.model_.widths[0])

    def _saved(self) -> tuple[saving.Header, saving.Arrays]:
        header = {"network": self.best_estimator_.describe_arguments(), "search": self.describe_arguments()}
        return header, saving.prefixed("cv_results", self.cv_results_)
