"""SoftN and HardN: the paper's networks as scikit-learn estimators."""

import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mdlbench import progress
from mdlbench.data.checks import renumbering
from mdlbench.data.data import Data
from mdlbench.data.domains import Domains
from mdlbench.data.options import Bounding, TableOptions
from mdlbench.data.schema import Schema
from mdlbench.data.stream import Piece, Stream
from mdlbench.data.survey import Survey, survey, survey_of_all
from mdlbench.engine.fit import fit, fit_one, require_sound
from mdlbench.engine.links import LINKS
from mdlbench.engine.plan import plan_for
from mdlbench.engine.shapes import check_layers
from mdlbench.engine.spec import Restarts, Spec, Starts, Strength
from mdlbench.engine.streams.batches import StreamFit
from mdlbench.engine.streams.checkpoints import read_checkpoint
from mdlbench.engine.streams.memory import Memory, memory_size
from mdlbench.engine.streams.message_forms import SURVEY
from mdlbench.engine.streams.messages import plain_form
from mdlbench.engine.streams.online import Learned, OnlineLearner
from mdlbench.engine.streams.team import Team
from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators.base import MixtureEstimator
from mdlbench.estimators.diagnosis import findings
from mdlbench.estimators.inputs import Seed, TableLike, blur_from, is_auto, seed_from
from mdlbench.families import GAUSSIAN
from mdlbench.model.description import FittedLayer as FittedLayer  # where the oldest pickles look for it
from mdlbench.model.given import given_model
from mdlbench.model.model import Model
from mdlbench.model.numbering import numbered_by_size
from mdlbench.search.reference.pending import PendingReference, TrainingSample


class Network(MixtureEstimator):
    """Stacked mixtures, learned together: layer 1 is the density, and the layers above regularise it.

    Parameters
    ----------
    layers : int or sequence of int, default=(3, 1)
        The number of cells in each layer, from the data upward. One number is a flat mixture.
    family : str or dict, default="gaussian"
        "gaussian", "bernoulli", "categorical", "ordinal", "poisson", "negative_binomial" or "auto": for all columns, or
        by column name or position.
    covariance_type : {"full", "diag", "spherical", "tied", "tied_diag", "factor"}, default="full"
        For the Gaussian columns. If tied, the cells of layer 1 share one. "factor" is low-rank plus diagonal.
    blur : float or "auto", default="auto"
        The variance added to each row, in scaled units; for a discrete column, the share of each row that is
        spread over all values. "auto" is a thousandth of the start's variance within cells.
    standardize : bool, default=True
        Fit on columns scaled by their median absolute deviation.
    init : {"auto", "kmeans", "global"} or array-like of shape (n_rows,) or (n_rows, n_cells), default="auto"
        "auto" also tries one-column splits. "global" takes the k-means means, with equal weights and the covariance
        of all the rows. An array holds each row's starting cell, or its responsibilities.
    n_init : int or "auto", default="auto"
        The number of restarts, of which the cheapest is kept. "auto" makes up to 64, of several kinds, and runs the
        best on to a thousandth of `tol`. It makes one for a large table, or if `init` is not "auto". From 262,144
        rows it also extrapolates on samples between its passes, of which it then needs few.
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
    link : {"kl", "reverse", "symmetric", "shape", "conjugate"}, default="kl"
        The cost between a cell and its parent. With "conjugate", each layer is the prior of the one below, rows are
        scored by the posterior predictive, and `mdl` is minus the log-evidence.
    strength : float, pair of float or "auto", default=1.0
        Its multiplier. For "shape", a pair: that of the full and that of the diagonal parent. For "conjugate", the
        rows that a parent is worth, which "auto" learns for each layer.
    max_parents : int, optional
        The most cells that a row, or parents that a cell, may belong to. For HardN it is always 1.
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
    verbose : bool, default=False
        Show progress.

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
    dispersions_ : ndarray of shape (n_cells, n_negative_binomial_columns) or None
        The r in `variance = mean + mean**2 / r`, with those columns in the table's order.
    probabilities_ : dict of DataFrame of shape (n_cells, n_values)
        For each Bernoulli, categorical or ordinal column; and as "NAME is 0", for each zero-inflated one.
    families_ : dict of str
        Each column's family.
    layers_ : list of (weights, cells, links)
        Each layer, with its links upward as `(n_cells, n_cells_above)` shares.
    strengths_ : DataFrame or None
        With the conjugate link, a row for each layer: what its priors are worth for the covariance, the mean and each
        discrete column.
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
    _memory: Memory  # of `partial_fit`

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
        strength: float | str | Sequence[float] = 1.0,
        max_parents: int | None = None,
        dropout: float = 0.0,
        dtype: str = "float64",
        backend: str = "auto",
        warp: bool = False,
        tails: bool = False,
        n_factors: int = 5,
        bounds: Bounding = None,
        zero_inflated: Sequence[str | int] | None = None,
        verbose: bool = False,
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
        self.verbose = verbose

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
        network = cls(model.widths[0], covariance_type=model.schema.covariance_type)
        network.set_model(model, named=names is not None and all(isinstance(name, str) for name in names))
        network.set_reference(PendingReference(model, partial(TrainingSample.drawn_from, model), seed=0))
        return network

    def _check_settings(self) -> None:
        self._check_shared_settings("factor")
        check_choice("solver", self.solver, ("auto", "exact", "natural_gradient"))
        check_choice("upper_weights", self.upper_weights, ("uniform", "learned"))
        check_choice("link", self.link, LINKS)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("auto", "kmeans", "global"))
        if not is_auto(self.n_init):
            check_number('n_init, unless it is "auto",', self.n_init, 1, kind=Integral)
        for name in ("warp", "tails"):
            check_choice(name, getattr(self, name), (True, False))
        check_number("n_factors", self.n_factors, 1, kind=Integral)
        check_number("max_iter", self.max_iter, 1, kind=Integral)
        check_number("tol", self.tol, 0)
        check_number("dropout", self.dropout, 0, 1)
        if self.max_parents is not None:
            check_number("max_parents", self.max_parents, 1, kind=Integral)

    def _strength(self) -> Strength | None:
        if is_auto(self.strength):
            if self.link != "conjugate":
                raise InputError('strength="auto" is for link="conjugate". Give the other links a number.')
            return None
        paired = self.link == "shape" and np.shape(self.strength) == (2,)
        for strength in cast(Sequence, self.strength) if paired else [self.strength]:
            check_number('strength (a pair only for link="shape")', strength, 0)
        if self.link == "conjugate" and self.strength == 0:
            raise InputError('A conjugate prior needs a strength above 0. Use strength="auto" to learn it.')
        full, diagonal = np.broadcast_to(self.strength, 2).tolist()
        return full, diagonal

    def table_options(self) -> TableOptions:
        """Gather the arguments that say how a table becomes numbers."""
        return replace(super().table_options(), n_factors=self.n_factors)

    def _restarts(self) -> Restarts:
        init = self.init if isinstance(self.init, str) else "given"
        by_default = None if init == "auto" else 1
        count = by_default if is_auto(self.n_init) else int(self.n_init)
        return Restarts(count, probes_columns=init == "auto", pools_covariances=init == "global")

    def to_spec(self) -> Spec:
        """Check the arguments, and turn them into the description of a fit that the engine takes."""
        self._check_settings()
        return Spec(
            layers=check_layers(self.layers),
            link=self.link,
            strength=self._strength(),
            max_parents=1 if self._hard else self.max_parents and int(self.max_parents),
            learns_upper_weights=self.upper_weights == "learned",
            tails=bool(self.tails),
            warp=bool(self.warp),
            blur=blur_from(self.blur),
            restarts=self._restarts(),
            exact=self.solver != "natural_gradient",
            dropout=self.dropout,
            max_iter=int(self.max_iter),
            tol=self.tol,
            dtype=self.dtype,
            backend=self.backend,
        )

    def _check_solver(self, schema: Schema) -> None:
        if self.solver == "exact" and schema.continuous < len(schema.columns):
            raise InputError('solver="exact" is for Gaussian columns only. Use solver="auto".')

    def _refit(self) -> tuple[Spec, np.ndarray]:
        return self.to_spec(), np.eye(self.model_.widths[0])

    def _given_start(self, is_kept: np.ndarray, cells: int) -> np.ndarray:
        """Turn an `init` array into the `(rows, cells)` responsibilities of the rows that have any weight."""
        start, rows = np.asarray(self.init, float), len(is_kept)
        if start.shape == (rows,):
            start = start[:, None] == np.arange(cells)
        if start.shape != (rows, cells):
            raise InputError(
                f"An init array needs shape {(rows, cells)}, or {(rows,)} cell numbers; got {start.shape}."
            )
        by_cell = np.ascontiguousarray(start[is_kept].T)  # with the long axis last, sums over cells are fast
        if not (np.isfinite(by_cell).all() and (by_cell >= 0).all() and by_cell.any(0).all()):
            raise InputError(f"init must link every row to some of the cells 0 to {cells - 1}, by no negative amount.")
        return (by_cell / by_cell.sum(0)).T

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
        spec = self.to_spec()
        with self._showing_progress("iterations"):
            data, is_kept = self._begin_fit(X, sample_weight, spec)
            self._check_solver(data.schema)
            seed = seed_from(self.random_state)
            if isinstance(self.init, str):
                model = numbered_by_size(fit_one(spec, data, seed))
            else:  # the user's own cells keep their numbers, and are not softened
                starts = Starts.lone(seed, self._given_start(is_kept, spec.layers[0]), soften=False)
                model = require_sound(fit(spec, data, starts), spec)
        self._show(model)
        self.note_rows(data, seed)
        self._warn(data)
        return self

    def note_domains(self, X: TableLike, weights: np.ndarray | None) -> None:
        """Have samples and imputations keep to what the columns of the training table hold, as AutoN's do."""
        schema, counts = self.model_.schema.with_warps({}), np.s_[:] if weights is None else weights > 0
        data = Data.of(
            schema, schema.to_numbers(self._values(X))[None, counts], None if weights is None else weights[counts]
        )
        self._show(self.model_._replace(domains=Domains.of(X, data)))

    def _warn(self, data: Data) -> None:
        """Tell the caller of a fit what is doubtful in its model of these unwarped rows."""
        (found,) = findings(data.warped(self.model_.schema.warps), self.model_, self.link)
        for warning in found:
            warnings.warn(warning, stacklevel=3)

    def _stream_spec(self) -> Spec:
        if not isinstance(self.init, str):
            raise InputError('An init array belongs to the rows of one table. For batches, use init="auto".')
        return self.to_spec()

    def _stream_arguments(self) -> str:
        """Those that decide the model. A fit may go on from its checkpoint with another `max_iter`."""
        self._stream_spec()
        return json.dumps(self.describe_arguments()["arguments"] | {"max_iter": None, "class": type(self).__name__})

    def _stream_seed(self, checkpoint: str | Path | None) -> int:
        """An estimator with no seed of its own goes on with that of its checkpoint."""
        saved = read_checkpoint(checkpoint)
        return saved.seed if saved and not isinstance(self.random_state, Integral) else seed_from(self.random_state)

    def fit_batches(
        self,
        make_batches: Callable[[], Iterable[TableLike]],
        distributed: bool = False,
        *,
        weight_column: str | int | None = None,
        checkpoint: str | Path | None = None,
    ) -> Self:
        """Fit a table that is too large for memory, by a few passes over its rows, which may be in any order.

        Parameters
        ----------
        make_batches : callable
            Each call gives a fresh iterable of arrays or DataFrames, with the same rows as the last.
        distributed : bool, default=False
            Every process that `jax.distributed.initialize` has joined makes this call, each with its own rows, and
            all end with the model of all rows.
        weight_column : str or int, optional
            A column that is not modelled, but says how many times each row counts.
        checkpoint : str or Path, optional
            A file that is written after each pass. The same fit of the same rows goes on from it.

        Returns
        -------
        self
        """
        check_choice("distributed", distributed, (True, False))
        team = Team(distributed)
        stream = Stream(make_batches, weight_column)
        self._forget()
        if len(set(team.each(self._stream_arguments, plain_form(str)))) > 1:
            raise InputError("The processes of a distributed fit must give their estimators the same arguments.")
        seed = team.first(partial(self._stream_seed, checkpoint), plain_form(int))
        random = np.random.default_rng([seed, team.index])
        with self._showing_progress(), progress.step("sampling"):
            surveys = team.each(lambda: survey(stream, self.family, random, digests=checkpoint is not None), SURVEY)
        return self.fit_surveyed(stream, survey_of_all(surveys, self.family), seed, checkpoint, team)

    def fit_surveyed(
        self, stream: Stream, surveyed: Survey, seed: int, checkpoint: str | Path | None, team: Team
    ) -> Self:
        """Finish `fit_batches`, for a caller that has made the first pass over the stream itself."""
        spec, rows = self._stream_spec(), surveyed.standing_for_all()
        with renumbering(rows.positions.item):
            sample, _ = self._begin_fit(rows.frame, rows.sample_weight, spec)
        self._check_solver(sample.schema)
        with self._showing_progress("passes"):
            model = StreamFit(spec, stream, surveyed, sample, seed, team).run(checkpoint, self._stream_arguments())
        self._show(numbered_by_size(model))
        self.note_rows(sample, seed, surveyed.rows)
        self._warn(sample)
        return self

    def partial_fit(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch of rows, by a step along the natural gradient.

        A bounded sample of all rows so far is kept. The fit starts again on it when the first rows have doubled, when
        a new category comes, and when the rows prove to be sorted. Cells keep their numbers.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        y : None
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        self
        """
        spec = self._stream_spec()
        is_first = not hasattr(self, "model_")
        self._checked_table(X, self.family == GAUSSIAN, reset=is_first)
        batch = Piece.copy_of(X, sample_weight)
        learner = OnlineLearner(spec, self.table_options())
        if is_first:
            learned = learner.first_batch(batch, seed_from(self.random_state))
        elif not self._suits_model(spec):
            raise InputError(
                "layers, covariance_type, tails or link differ from the fitted model's. Start anew with fit."
            )
        elif hasattr(self, "_memory"):
            learned = learner.next_batch(self.model_, self._memory, batch)
        else:
            learned = learner.first_batch_for(self.model_, batch, seed_from(self.random_state))
        self._check_solver(learned.model.schema)
        self._show(learned.model)
        self._memory = learned.memory
        self._reference = PendingReference(learned.model, partial(self._sample_of, learned, spec), learned.memory.seed)
        if learned.final_start is not None:  # an earlier start's faults may pass, so they are not told
            self._warn(learned.final_start)
        return self

    def _sample_of(self, learned: Learned, spec: Spec) -> TrainingSample:
        """Of the rows that `partial_fit` remembers, as its model reads them."""
        schema, memory = learned.model.schema.with_warps({}), learned.memory
        rows = memory.condensed(self.family, memory_size(plan_for([spec], schema))).standing_for_all()
        data = Data.of(schema, schema.encode(rows.frame)[None], rows.weights)
        return TrainingSample.of(data, memory.seed, memory.rows + memory.count_scale * memory.earlier_weight)

    def _suits_model(self, spec: Spec) -> bool:
        schema, cells = self.model_.schema, self.model_.mixture.gaussian_cells()
        covariance_type = "diag" if self.covariance_type == "factor" else self.covariance_type
        has_same_tails = cells is None or spec.tails == (cells.dof is not None)
        has_same_prior = (spec.link == "conjugate") == (self.model_.layers[0].learned is not None)
        has_same_cells = covariance_type == schema.covariance_type and has_same_tails
        return spec.layers == self.model_.widths and has_same_cells and has_same_prior

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_memory", None)

    def __getstate__(self) -> dict[str, Any]:
        """The rows of `partial_fit` are stored only while its start is unfinished."""
        state = super().__getstate__()
        memory = state.pop("_memory", None)
        if memory and memory.rows_at_start is not None:
            state["_first_rows"] = (*memory.held(), memory.rows_at_start)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_first_rows"})
        if "_first_rows" in state:
            frame, weights, positions, rows_at_start = state["_first_rows"]
            held = Piece(frame, weights, positions).take(weights > 0)
            self._memory = Memory(seed_from(self.random_state), rows_at_start=rows_at_start).with_rows(held)


def _documented(name: str, summary: str) -> str:
    return f"{summary}\n\n    {Network.__doc__}".replace("{name}", name)


class SoftN(Network):
    __doc__ = _documented("SoftN", "A network in which each row and cell links to all parents, by degrees.")
    _hard = False


class HardN(Network):
    __doc__ = _documented("HardN", "A network in which each row and cell links to one parent.")
    _hard = True


def strength_argument(spec: Spec) -> float | str | Strength:
    """A spec's strength as SoftN takes it."""
    if spec.strength is None:
        return "auto"
    return spec.strength if spec.link == "shape" else spec.strength[0]


def network_of(model: Model, spec: Spec, named: bool, **arguments: Any) -> SoftN:
    """Show a model that a search fitted by this spec. `arguments` are SoftN's, for what the search's user decided."""
    network = SoftN(
        model.widths,
        covariance_type=model.schema.covariance_type,
        link=spec.link,
        strength=strength_argument(spec),
        n_init=spec.restarts.count or "auto",
        max_iter=spec.max_iter,
        tol=spec.tol,
        **arguments,
    )
    return network.set_model(model, named)
