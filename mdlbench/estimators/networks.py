"""SoftN and HardN: the paper's networks as scikit-learn estimators."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mdlbench.arrays import round_up
from mdlbench.arrays.backends import choose_backend
from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators import restarts
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.given import given_model
from mdlbench.estimators.inputs import Bounding, Seed, TableLike
from mdlbench.estimators.intervals import Refit
from mdlbench.estimators.model import FittedLayer as FittedLayer  # old pickles look for it here
from mdlbench.estimators.model import Model
from mdlbench.estimators.online import Online
from mdlbench.estimators.training import Training
from mdlbench.estimators.warping import with_best_warps
from mdlbench.network.driver import LONGER, fit_networks
from mdlbench.network.iteration import LINKS
from mdlbench.network.passes import fit_long, is_long
from mdlbench.network.problem import Plan, Settings
from mdlbench.network.shapes import check_layers
from mdlbench.network.start import PROBED_COLUMNS
from mdlbench.tables.kinds import GAUSSIAN
from mdlbench.tables.schema import Schema

_SHORTEST_HISTORY = 1024


def check_shape_link(schema: Schema, mend: str) -> None:
    if not schema.continuous or schema.observer.family.tied:
        cause = "tied cells share one already" if schema.continuous else "no column is Gaussian"
        raise InputError(f'The "shape" link ties covariances, and {cause}. Use {mend}.')


class Network(Online):
    """Stacked mixtures, learned together: layer 1 is the density, and the layers above regularise it.

    Parameters
    ----------
    layers : int or sequence of int, default=(3, 1)
        The number of cells in each layer, from the data upward. One number is a flat mixture.
    family : {"gaussian", "bernoulli", "categorical", "ordinal", "poisson", "auto"} or dict, default="gaussian"
        For all columns, or by column name or position.
    covariance_type : {"full", "diag", "spherical", "tied", "tied_diag", "factor"}, default="full"
        For the Gaussian columns. If tied, the cells of layer 1 share one. "factor" is low-rank plus diagonal.
    blur : float or "auto", default="auto"
        The variance added to each row, in the fitted units; for a discrete column, the share of each row that is
        spread over all values. "auto" is a thousandth of the start's variance within cells.
    standardize : bool, default=True
        Fit on columns scaled by their median absolute deviation.
    init : {"auto", "kmeans", "global"} or array-like of shape (n_rows,) or (n_rows, n_cells), default="auto"
        "auto" also tries one-column splits. "global" takes the k-means means, with equal weights and the covariance
        of all the rows. An array holds each row's starting cell, or its links.
    n_init : int or "auto", default="auto"
        The number of restarts, of which the cheapest is kept. "auto" makes up to 64, of several kinds, and runs the
        best on to a thousandth of `tol`. It makes one for a large table, or if `init` is not "auto". From 262,144
        rows it also leaps ahead on samples between its passes, of which it then needs few.
    solver : {"auto", "exact", "natural_gradient"}, default="auto"
        "exact" is for Gaussian columns; "auto" is exact where it can be.
    upper_weights : {"uniform", "learned"}, default="uniform"
        The weights of the layers above the first.
    max_iter : int, default=200
        The most iterations in which to reach `tol`. A fit that `n_init="auto"` runs on may take five times as many.
    tol : float, default=1e-4
        Stop when the cost per unit of row weight changes by less.
    random_state : int or RandomState, optional
        A seed gives the same fit on both back ends, up to rounding.
    link : {"kl", "reverse", "symmetric", "shape"}, default="kl"
        The cost between a cell and its parent.
    strength : float or pair of float, default=1.0
        Its multiplier. For "shape", a pair: that of the full and that of the diagonal parent.
    max_parents : int, optional
        The most links that a row or a cell may have.
    dropout : float, default=0.0
        The share of links that are forbidden at random in the first iteration; it fades over 20.
    dtype : {"float64", "float32"}, default="float64"
        The precision of the fit. Scoring is always in float64.
    backend : {"auto", "numpy", "jax"}, default="auto"
        "auto" compiles with JAX only where the work repays it.
    warp : bool, default=False
        Learn a monotone warp for each skewed Gaussian column. Scores stay densities in the data's units.
    tails : bool, default=False
        Make the cells of layer 1 Student t, and fit the degrees of freedom that they share.
    n_factors : int, default=5
        The rank for `covariance_type="factor"`. It is cut to one less than the Gaussian columns.
    bounds : dict or (low, high), optional
        The limits of Gaussian columns, by name or position, or one pair for all. None is an open end. The density,
        its samples and its imputations stay inside.
    zero_inflated : sequence of str or int, optional
        Gaussian columns with a spike at zero. Each cell gives 0 a probability, and the other values a density.

    Attributes
    ----------
    weights_ : ndarray of shape (n_cells,)
        Of layer 1, as are the next three.
    means_ : ndarray of shape (n_cells, n_columns)
        A mean (under a warp, a median), a rate, a mean level, the probability of a Bernoulli column's second value,
        or NaN for a category.
    covariances_ : ndarray or None
        Of the Gaussian columns, shaped as in `GaussianMixture`. With tails they are scale matrices, and with factors
        their diagonals.
    loadings_ : ndarray of shape (n_cells, n_factors, n_columns) or None
        With factors, W: two different columns have their covariance in `W.T @ W`.
    dof_ : float or None
        With tails, the degrees of freedom, from 2.5 to 500.
    probabilities_ : dict of DataFrame of shape (n_cells, n_values)
        For each Bernoulli, categorical or ordinal column; and as "NAME is 0", for each zero-inflated one.
    families_ : dict of str
        Each column's family.
    layers_ : list of (weights, cells, links)
        Each layer, with its links upward as `(n_cells, n_cells_above)` shares.
    cost_history_ : ndarray of shape (n_iter_,)
        The minimised bound at each iteration. `converged_` says how the fit ended.
    empty_cells_, collapsed_cells_ : ndarray of int
        Cells of layer 1 with weight 0, and those held open by the blur alone.
    n_starts_, n_recurrences_ : int
        How many starts were made, and how many of them ended at the best optimum. One of many is a reason for doubt.
    read_options_ : dict
        The `missing` and `decimal` with which `task=fit` read the table, as keywords of `read_table`.
    warps_ : dict of (origin, width, stretch)
        For each warped column, which is fitted as `stretch * asinh((x - origin) / width)`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from mdlbench import {name}
    >>> X = load_iris().data
    >>> net = {name}(layers=(3, 2, 1), random_state=0).fit(X)
    >>> net.means_.shape, net.predict_proba(X, layer=2).shape
    ((3, 4), (150, 2))
    """

    _hard: ClassVar[bool]

    def __init__(
        self,
        layers: int | Sequence[int] = (3, 1),
        *,
        family: str | Mapping = GAUSSIAN,
        covariance_type: str = "full",
        blur: float | str = "auto",
        standardize: bool = True,
        init: str | ArrayLike = "auto",
        n_init: int | str = "auto",
        solver: str = "auto",
        upper_weights: str = "uniform",
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Seed = None,
        link: str = "kl",
        strength: float | Sequence[float] = 1.0,
        max_parents: int | None = None,
        dropout: float = 0.0,
        dtype: str = "float64",
        backend: str = "auto",
        warp: bool = False,
        tails: bool = False,
        n_factors: int = 5,
        bounds: Bounding = None,
        zero_inflated: Sequence[str | int] | None = None,
    ) -> None:
        self.layers = layers
        self.family = family
        self.covariance_type = covariance_type
        self.blur = blur
        self.standardize = standardize
        self.init = init
        self.n_init = n_init
        self.solver = solver
        self.upper_weights = upper_weights
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.link = link
        self.strength = strength
        self.max_parents = max_parents
        self.dropout = dropout
        self.dtype = dtype
        self.backend = backend
        self.warp = warp
        self.tails = tails
        self.n_factors = n_factors
        self.bounds = bounds
        self.zero_inflated = zero_inflated

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, means: TableLike, covariances: ArrayLike, covariance_type: str | None = None
    ) -> Self:
        """Build a flat Gaussian mixture that is ready to use, without a fit.

        Parameters
        ----------
        weights : array-like of shape (n_cells,)
        means : array-like or DataFrame of shape (n_cells, n_columns)
        covariances : array-like
            Shaped as in `GaussianMixture`.
        covariance_type : str, optional
            By default "full", "diag" or "spherical", by that shape. Tied covariances must be declared.

        Returns
        -------
        SoftN or HardN
        """
        names = list(means.columns) if isinstance(means, pd.DataFrame) else None
        model = given_model(weights, means, covariances, covariance_type, names)
        network = cls(len(model.network.collapsed[0]), covariance_type=model.schema.covariance_type)
        network._table(means, continuous=True, reset=True)
        network._adopt(model)
        return network

    def _check_settings(self) -> tuple[int, ...]:
        self._check_shared_settings("factor")
        check_choice("solver", self.solver, ("auto", "exact", "natural_gradient"))
        check_choice("upper_weights", self.upper_weights, ("uniform", "learned"))
        check_choice("link", self.link, LINKS)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("auto", "kmeans", "global"))
        if not (isinstance(self.blur, str) and self.blur == "auto"):
            check_number('blur, unless it is "auto",', self.blur, 0)
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            check_number('n_init, unless it is "auto",', self.n_init, 1, kind=Integral)
        for name in ("warp", "tails"):
            check_choice(name, getattr(self, name), (True, False))
        check_number("n_factors", self.n_factors, 1, kind=Integral)
        check_number("max_iter", self.max_iter, 1, kind=Integral)
        check_number("tol", self.tol, 0)
        check_number("dropout", self.dropout, 0, 1)
        if self.max_parents is not None:
            check_number("max_parents", self.max_parents, 1, kind=Integral)
        paired = self.link == "shape" and np.shape(self.strength) == (2,)
        for strength in cast(Sequence, self.strength) if paired else [self.strength]:
            check_number('strength (a pair only for link="shape")', strength, 0)
        return check_layers(self.layers)

    def _schema(self, table: np.ndarray | pd.DataFrame) -> Schema:
        schema = super()._schema(table)
        return schema.with_factors(int(self.n_factors)) if self.covariance_type == "factor" else schema

    def _starts(self) -> int:
        """How many are held at once. Those of "auto" fit in a fixed, small room."""
        restarts = 1 if self.n_init == "auto" else int(self.n_init)
        return restarts + PROBED_COLUMNS * (isinstance(self.init, str) and self.init == "auto")

    def _plan(self, schema: Schema, rows: int, gappy_rows: int = 0) -> Plan:
        """Arguments that mean the same give the same plan, and so share one compilation."""
        widths, discrete = self._check_settings(), schema.continuous < len(schema.columns)
        if self.solver == "exact" and discrete:
            raise InputError('solver="exact" is for Gaussian columns only. Use solver="auto".')
        if self.link == "shape":
            check_shape_link(schema, 'link="reverse"')
        if discrete and self.blur != "auto" and float(self.blur) >= 1:
            raise InputError(
                f"blur is a share of each row for discrete columns, so it must be below 1; got {self.blur}."
            )
        limit, start = 1 if self._hard else self.max_parents, self.init if isinstance(self.init, str) else None
        plan = Plan(
            observer=schema.observer,
            widths=widths,
            link=self.link,
            max_parents=None if limit is None or limit >= widths[0] else int(limit),
            exact=self.solver != "natural_gradient",
            learn_upper_weights=self.upper_weights == "learned",
            tails=bool(self.tails) and schema.continuous > 0,
            drops_links=self.dropout > 0,
            probes_columns=start == "auto" and schema.continuous > 0,
            starts_wide=start == "global",
            softens_start=start is not None,
            restarts=1 if self.n_init == "auto" else int(self.n_init),
            history=max(_SHORTEST_HISTORY, round_up(int(self.max_iter) * (LONGER if self.n_init == "auto" else 1), 1)),
            dtype=self.dtype,
        )
        if self.n_init != "auto" or start != "auto":
            return plan
        return restarts.thorough(plan, rows, gappy_rows, fades_blur=len(widths) == 1 and self.blur == "auto")

    def _settings(self, training: Training, seeds: np.ndarray) -> Settings:
        reals = {"blur": np.nan if self.blur == "auto" else float(self.blur), "dropout": self.dropout, "tol": self.tol}
        return training.settings(seeds, check_layers(self.layers), self.strength, self.max_iter, **reals)

    def _refit(self) -> Refit:
        plan = self._plan(self._model.schema, 1)
        return Refit(plan, self._settings, self.standardize, np.eye(plan.widths[0]))

    def _starting_links(self, kept: np.ndarray, cells: int) -> np.ndarray:
        """The `(1, 1, cells, rows)` links of the rows that count, from an `init` array."""
        start, rows = np.asarray(self.init, float), len(kept)
        if start.shape == (rows,):
            start = start[:, None] == np.arange(cells)
        if start.shape != (rows, cells):
            raise InputError(
                f"An init array needs shape {(rows, cells)}, or {(rows,)} cell numbers; got {start.shape}."
            )
        start = np.ascontiguousarray(start[kept].T)
        if not (np.isfinite(start).all() and (start >= 0).all() and start.any(0).all()):
            raise InputError(f"init must link every row to some of the cells 0 to {cells - 1}, by no negative amount.")
        return (start / start.sum(0))[None, None]

    def fit(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the network.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            NaN is missing.
        y : None
        sample_weight : array-like of shape (n_rows,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        widths = self._check_settings()
        training, kept = self._training(X, sample_weight, widths[0], widths, self._starts())
        links = None if isinstance(self.init, str) else self._starting_links(kept, widths[0])
        training, model = self._learned(training, self._seed(), links)
        self._finish(training, model.by_size() if links is None else model)
        return self

    def _learned(self, training: Training, seed: int, links: np.ndarray | None = None) -> tuple[Training, Model]:
        fit = partial(self._fitted, rooms=check_layers(self.layers), seed=seed, links=links)
        return with_best_warps(training, fit, self.standardize) if self.warp else (training, fit(training))

    def _finish(self, training: Training, model: Model) -> None:
        self._adopt(model)
        for warning in findings(training, model.network, self.link)[0]:
            warnings.warn(warning, stacklevel=3)

    def _leaps(self, plan: Plan, rows: int) -> bool:
        """Only a default fit of a long table does. Any other makes plain iterations, as the paper's protocol needs."""
        default = self.n_init == "auto" and isinstance(self.init, str) and self.init == "auto" and self.tol > 0
        return default and is_long(plan, rows)

    def _fitted(self, training: Training, rooms: tuple[int, ...], seed: int, links: np.ndarray | None = None) -> Model:
        """`rooms` may exceed the layers' widths, so that networks of many shapes share one compilation."""
        plan, settings = self._plan(training.schema, training.rows), self._settings(training, np.array([seed]))
        if plan.finalists:  # a table that is large anyway is not searched for gaps
            plan = self._plan(training.schema, training.rows, int(np.isnan(training.tables.numbers).any(2).sum()))
        if self._leaps(plan, training.rows):
            network = fit_long(plan, training.tables, settings, self._backend_for_passes(plan, training.rows))
        else:
            backend = choose_backend(self.backend, 1, training.rows, plan.widths[0], plan.observer.coupled)
            fit = partial(fit_networks, replace(plan, widths=rooms), training.tables, backend=backend)
            if plan.finalists:
                network = restarts.from_varied_starts(fit, plan, training.tables, settings, training.schema.continuous)
            else:
                network = fit(settings, links=links)
        return self._sound(Model(training.schema, network))


def _documented(name: str, summary: str) -> str:
    return f"{summary}\n\n    {Network.__doc__}".replace("{name}", name)


class SoftN(Network):
    __doc__ = _documented("SoftN", "A network in which each row and cell links to all parents, by degrees.")
    _hard = False


class HardN(Network):
    __doc__ = _documented("HardN", "A network in which each row and cell links to one parent.")
    _hard = True
