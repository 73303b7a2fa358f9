"""SoftN and HardN: the paper's networks as scikit-learn estimators."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self

import jax
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators import diagnosis
from mdlbench.estimators.base import MixtureEstimator, Training
from mdlbench.estimators.encoding import CellParameters, Layout, Units, in_data_units
from mdlbench.estimators.mixture import Mixture, cancels
from mdlbench.estimators.options import check_start, make_plan, make_settings
from mdlbench.geometry import trees
from mdlbench.network import queries
from mdlbench.network.blocks import block_size, gaps_last, pack
from mdlbench.network.compiling import compiled
from mdlbench.network.fit import Fit, fit
from mdlbench.network.iteration import LINKS
from mdlbench.network.problem import Layer, Plan
from mdlbench.shapes import check_layers

_cell_novelty = compiled("family")(queries.cell_novelty)


class FittedLayer(NamedTuple):
    weights: np.ndarray
    cells: CellParameters
    links: np.ndarray | None
    """`(cells, cells above)`, each row summing to 1. None in the top layer."""


class Network(MixtureEstimator):
    """Stacked mixtures, learned together: layer 1 is the density, and the layers above regularise it.

    Parameters
    ----------
    layers : the number of cells in each layer, from the data upward. One number is a flat mixture.
    family : "gaussian", "bernoulli", "categorical", "poisson", "auto", or a mapping from columns to these.
    covariance_type : "full", "diag" or "spherical", for the Gaussian columns.
    blur : the variance added to each row, in the fitted units. For a discrete column, the share of each
        row that is spread over all values. "auto" is a thousandth of the start's variance within cells.
    standardize : fit on columns scaled by their median absolute deviation.
    init : "kmeans"; "auto", which also tries one-column splits; "global", k-means means with equal weights
        and the covariance of all the rows; or layer 1's starting links, as a `(rows, cells)` array or a cell
        number for each row.
    n_init : the number of restarts, of which the cheapest is kept.
    solver : "exact" (Gaussians), "natural_gradient", or "auto", which is exact where it can be.
    upper_weights : "uniform" or "learned".
    max_iter, tol : stop when the cost per unit of row weight changes by less than `tol`.
    random_state : a seed, a `RandomState` or None.
    link : the cost between a cell and its parent: "kl", "reverse", "symmetric" or "shape".
    strength : its multiplier. For "shape", a pair: that of the full and that of the diagonal parent.
    max_parents : the most links that a row or a cell may have.
    dropout : the share of links that are forbidden at random in the first iteration; it fades over 20.
    dtype : "float64" or "float32", the precision of the fit. Scoring is always in float64.

    Attributes
    ----------
    weights_, means_, covariances_ : layer 1 in the data's units, shaped as in `GaussianMixture`.
    probabilities_ : for each Bernoulli or categorical column, layer 1's table of cells by values.
    families_ : each column's family.
    layers_ : for each layer, a named tuple of its `weights`, its `cells` and its `links` upward.
    cost_history_, n_iter_, converged_ : the minimised bound at each iteration, and how the fit ended.
    empty_cells_, collapsed_cells_ : cells of layer 1 with weight 0, and those held open by the blur alone.
    """

    _hard: ClassVar[bool]

    def __init__(
        self,
        layers: Any = (3, 1),
        *,
        family: Any = "gaussian",
        covariance_type: str = "full",
        blur: float | str = "auto",
        standardize: bool = True,
        init: Any = "auto",
        n_init: int = 1,
        solver: str = "auto",
        upper_weights: str = "uniform",
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Any = None,
        link: str = "kl",
        strength: Any = 1.0,
        max_parents: int | None = None,
        dropout: float = 0.0,
        dtype: str = "float64",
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

    def _check_settings(self) -> tuple[int, ...]:
        self._check_shared_settings()
        check_choice("solver", self.solver, ("auto", "exact", "natural_gradient"))
        check_choice("upper_weights", self.upper_weights, ("uniform", "learned"))
        check_choice("link", self.link, LINKS)
        if isinstance(self.init, str):
            check_choice("init", self.init, ("auto", "kmeans", "global"))
        if not (isinstance(self.blur, str) and self.blur == "auto"):
            check_number('blur, unless it is "auto",', self.blur, 0)
        check_number("n_init", self.n_init, 1, kind=Integral)
        check_number("max_iter", self.max_iter, 1, kind=Integral)
        check_number("tol", self.tol, 0)
        check_number("dropout", self.dropout, 0, 1)
        if self.max_parents is not None:
            check_number("max_parents", self.max_parents, 1, kind=Integral)
        paired = self.link == "shape" and np.shape(self.strength) == (2,)
        for strength in self.strength if paired else [self.strength]:
            check_number('strength (a pair only for link="shape")', strength, 0)
        return check_layers(self.layers)

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Fit to `(rows, columns)` data, where NaN is missing. `sample_weight` counts each row."""
        widths = self._check_settings()
        training = self._training(X, sample_weight, widths[0], sum(widths), self.covariance_type)
        start = None if isinstance(self.init, str) else check_start(self, training, sample_weight)
        self._fit(training, start, widths)
        self._warn(training)
        return self

    def _fit(self, training: Training, start: np.ndarray | None, rooms: tuple[int, ...]) -> None:
        """`rooms` may exceed the layers' widths, so that networks of many shapes share one compilation."""
        settings = make_settings(self, self._seed(), training.unit)
        plan = make_plan(self, training.layout, training.missing)
        for precise in (False, True):
            plan = replace(plan, widths=rooms, family=training.layout.family(training.missing, precise))
            result = self._run(plan, training, settings, start)
            if np.isfinite(result.state.cost) and not cancels(result.cancellation, np.dtype(self.dtype)):
                break
        else:
            raise InputError(f"The fit broke down: a cell is singular in {self.dtype}. Use more blur or fewer cells.")
        used = [np.s_[:width] for width in settings.cells]
        layers = [trees.take(layer, cells) for layer, cells in zip(result.state.layers, used, strict=True)]
        links = [upward[used[depth + 1], used[depth]] for depth, upward in enumerate(result.links)]
        self._adopt(training.layout, training.units, layers, links)
        self.n_iter_, self.converged_ = int(result.state.iterations), bool(result.state.converged)
        self.cost_history_ = np.array(result.state.history, float)[: self.n_iter_]
        self.collapsed_cells_ = diagnosis.collapsed_cells(training, self._mixture, result.state.blur)

    def _run(self, plan: Plan, training: Training, settings: Any, start: np.ndarray | None) -> Fit:
        size = block_size(plan.family, plan.widths[0], len(training.numbers))
        order = gaps_last(training.numbers) if training.missing else np.s_[:]
        rows = pack(training.numbers[order], training.weights[order], *training.units, size, np.dtype(self.dtype))
        if start is not None:
            start = np.pad(start[order].T.astype(self.dtype), [(0, 0), (0, rows.weights.size - len(start))])
        return fit(plan, rows, settings, start)

    def _warn(self, training: Training, auto: bool = False) -> None:
        if not self.converged_:
            mend = "Try another random_state." if auto else "Raise max_iter or tol."
            message = f"The fit did not converge in {self.n_iter_} iterations. {mend}"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        diagnosis.warn(training, self._mixture, self.collapsed_cells_, self.link in ("shape", "reverse"), auto)

    def _adopt(self, layout: Layout, units: Units, layers: Any, links: list[np.ndarray]) -> None:
        """Become the network with these layers, in fitted units, and `(parents, children)` links."""
        layers, links = jax.tree.map(lambda leaf: np.array(leaf, float), (list(layers), links))
        if self.dtype == "float32":
            layers = [layer._replace(weights=layer.weights / layer.weights.sum()) for layer in layers]
            links = [upward / upward.sum(0) for upward in links]
        self._layers = [Layer(layer.weights, layer.cells) for layer in layers]
        self._mixture = Mixture(layout, units, layers[0].weights, layers[0].cells)
        self.layers_ = [
            FittedLayer(layer.weights, in_data_units(layout, units, layer.cells), upward)
            for layer, upward in zip(layers, [*(upward.T for upward in links), None], strict=True)
        ]
        self.weights_ = self.layers_[0].weights
        self.means_, self.covariances_, self.probabilities_ = self.layers_[0].cells
        self.families_ = {column.name: column.kind for column in layout.columns}
        self.empty_cells_ = np.flatnonzero(self.weights_ == 0)

    def _links_up_to(self, layer: int) -> list[Any]:
        if isinstance(layer, bool) or not isinstance(layer, Integral) or not 1 <= layer <= len(self.layers_):
            raise InputError(f"layer must be between 1 and {len(self.layers_)}, the network's depth; got {layer!r}.")
        return [below.links for below in self.layers_[: layer - 1]]

    def predict(self, X: Any, layer: int = 1) -> np.ndarray:
        """Each row's likeliest cell in layer 1, followed up its strongest links, so that clusterings nest."""
        numbers = self._numbers(X)
        cells = self._mixture.likeliest_cell(numbers)
        for links in self._links_up_to(layer):
            cells = links.argmax(1)[cells]
        return cells

    def predict_proba(self, X: Any, layer: int = 1) -> np.ndarray:
        """The `(rows, cells)` posterior over layer 1, carried up through all links to `layer`."""
        numbers = self._numbers(X)
        posterior = self._mixture.posterior(numbers)
        for links in self._links_up_to(layer):
            posterior = posterior @ links
        return posterior

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion of layer 1, as in `GaussianMixture`."""
        scores = self.score_samples(X)
        penalty = queries.bic_penalty(self._mixture.layout.family(), len(self.weights_), len(scores))
        return float(penalty - 2 * scores.sum())

    def mdl(self, X: Any) -> float:
        """The description length of `X` and the network, in nats. It compares widths of layer 1 only."""
        scores = self.score_samples(X)
        return float(self._model_length(len(scores)) - scores.sum())

    def _model_length(self, rows: float) -> float:
        family, widths = self._mixture.layout.family(), [len(layer.weights) for layer in self._layers]
        return float(_cell_novelty(family, self._layers)) + queries.precision_cost(family, widths, rows)


class SoftN(Network):
    __doc__ = f"A network in which each row and cell links to all parents, by degrees.\n\n    {Network.__doc__}"
    _hard = False


class HardN(Network):
    __doc__ = f"A network in which each row and cell links to one parent.\n\n    {Network.__doc__}"
    _hard = True
