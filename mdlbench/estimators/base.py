"""What every estimator here answers from its fitted model."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from mdlbench import migrations
from mdlbench.data.data import Data
from mdlbench.data.weights import as_counts
from mdlbench.engine.bootstrap import Resampling, bootstrap_intervals
from mdlbench.engine.spec import Spec
from mdlbench.errors import InputError, check_format, check_number
from mdlbench.estimators.drawing import DrawingMixin
from mdlbench.estimators.inputs import TableLike, seed_from
from mdlbench.families import FAMILIES
from mdlbench.model import reference, saving
from mdlbench.model.description import describe_layers, family_attributes, learned_strengths
from mdlbench.model.model import Model

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

# The attributes that only show the model.
_SHOWN = {"weights_", "means_", "covariances_", "probabilities_", "layers_", "families_", "warps_", "strengths_"}
_SHOWN.update(*(family.attribute_names for family in FAMILIES.values()))


class MixtureEstimator(DensityMixin, DrawingMixin):
    def __setattr__(self, name: str, value: object) -> None:
        if name in _SHOWN and hasattr(self, "model_"):
            raise AttributeError(f"{name} only shows the fitted model, and setting it would change nothing. Fit again.")
        super().__setattr__(name, value)

    def _show(self, model: Model) -> None:
        """Take this fitted model, and set the attributes that show it."""
        self.__dict__.pop("model_", None)
        schema, outcome = model.schema, model.outcome
        self.layers_ = describe_layers(model)
        self.weights_ = self.layers_[0].weights
        self.means_, self.covariances_, self.probabilities_ = self.layers_[0].cells
        self.__dict__.update(family_attributes(model))
        self.families_ = {column.name: column.kind for column in schema.shown}
        self.families_ |= {schema.name_at(place): "zero_inflated" for place in schema.spikes}
        self.warps_ = {column.name: column.warp[:3] for column in schema.columns if column.warp}
        self.strengths_ = learned_strengths(model)
        self.n_iter_ = int(outcome.iterations[0])
        self.converged_ = bool(outcome.converged[0])
        self.cost_history_ = outcome.history[0, : self.n_iter_]
        self.empty_cells_ = np.flatnonzero(self.weights_ == 0)
        self.collapsed_cells_ = np.flatnonzero(outcome.collapsed)
        self.n_starts_ = 1 if outcome.start_costs is None else outcome.start_costs.shape[1]
        self.n_recurrences_ = outcome.recurrences
        self.__dict__.setdefault("read_options_", {})
        self.__dict__.setdefault("durations_in_seconds_", True)
        self.model_ = model

    def set_model(self, model: Model, named: bool) -> Self:
        """Become a model that was fitted elsewhere. `named` says whether its table had names for its columns."""
        self.n_features_in_ = len(model.schema.shown)
        if named:
            self.feature_names_in_ = np.array([column.name for column in model.schema.shown], object)
        self._show(model)
        return self

    @property
    def _is_named(self) -> bool:
        return hasattr(self, "feature_names_in_")

    def _check_layer(self, layer: int) -> None:
        if isinstance(layer, bool) or not isinstance(layer, Integral) or not 1 <= layer <= len(self.layers_):
            raise InputError(f"layer must be between 1 and {len(self.layers_)}, the network's depth; got {layer!r}.")

    def score_samples(self, X: TableLike) -> np.ndarray:
        """Compute each row's log-density in the data's units.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            Missing values are marginalised.

        Returns
        -------
        ndarray of shape (n_rows,)
            In nats.
        """
        values = self._values(X)
        return self.model_.log_density(values, self._query_backend())

    def score(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> float:
        """Compute the mean log-density of the rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        y : None
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        scores = self.score_samples(X)
        return float(np.average(scores, weights=as_counts(sample_weight, len(scores))))

    def predict(self, X: TableLike, layer: int = 1) -> np.ndarray:
        """Find each row's likeliest cell in layer 1, and follow its strongest links up, so that clusterings nest.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        layer : int, default=1

        Returns
        -------
        ndarray of int, of shape (n_rows,)
        """
        values = self._values(X)
        self._check_layer(layer)
        return self.model_.assign(values, layer, self._query_backend())

    def predict_proba(self, X: TableLike, layer: int = 1) -> np.ndarray:
        """Compute the responsibilities of layer 1, and carry them up through all links.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        layer : int, default=1

        Returns
        -------
        ndarray of shape (n_rows, n_cells)
        """
        values = self._values(X)
        self._check_layer(layer)
        return self.model_.responsibilities(values, layer, self._query_backend())

    def fit_predict(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> np.ndarray:
        """Call `fit` with these arguments, and return `predict(X)`."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def _likelihood(self, X: TableLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        """Layer 1's log-likelihood of the rows, and their number."""
        values = self._values(X)
        scores = self.model_.log_likelihoods(values, self._query_backend())
        weights = as_counts(sample_weight, len(scores))
        return (scores.sum(), len(scores)) if weights is None else (scores @ weights, weights.sum())

    def bic(self, X: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the Bayesian information criterion of layer 1, as `GaussianMixture` does.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        likelihood, rows = self._likelihood(X, sample_weight)
        return float(self.model_.parameters * np.log(rows) - 2 * likelihood)

    def aic(self, X: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute Akaike's information criterion of layer 1, as `GaussianMixture` does.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        likelihood, _ = self._likelihood(X, sample_weight)
        return float(2 * self.model_.parameters - 2 * likelihood)

    def entropy(self, X: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the classification entropy: that of `predict_proba`, summed over the rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            In nats. It is 0 if every row is certain.
        """
        each = entr(self.predict_proba(X)).sum(1)
        weights = as_counts(sample_weight, len(each))
        return float(each.sum() if weights is None else each @ weights)

    def icl(self, X: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the integrated completed likelihood, `bic + 2 * entropy`, which also charges for overlap.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            Lower is better.
        """
        return self.bic(X, sample_weight) + 2 * self.entropy(X, sample_weight)

    def mdl(self, X: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the description length of the rows and the network.

        With the conjugate link it is minus the log-evidence of the training rows, and compares widths and depths. With
        the other links it compares widths of layer 1 only.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
            In nats.
        """
        likelihood, rows = self._likelihood(X, sample_weight)
        return float(self.model_.model_length(rows)[0] - likelihood)

    def _refit(self) -> tuple[Spec, np.ndarray]:
        """The spec that fits layer 1 again, and its `(cells, groups)` links to the groups that `predict` gives."""
        raise NotImplementedError

    def is_usual(self, X: TableLike) -> np.ndarray | bool:
        """Flag the rows that a fit would learn from."""
        return True

    def bootstrap(
        self,
        X: TableLike,
        sample_weight: ArrayLike | None = None,
        n_resamples: int = 200,
        confidence: float = 0.95,
        medians: Sequence[str | int] = (),
    ) -> pd.DataFrame:
        """Compute intervals for the size and the means of each group that `predict` gives.

        Each resample weighs the rows at random. One in eight, and at least 24, are refitted from the model's
        responsibilities, and show how much a refit adds to the error.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The training rows.
        sample_weight : array-like of shape (n_rows,), optional
        n_resamples : int, default=200
        confidence : float, default=0.95
        medians : sequence of str or int, default=()
            Columns of numbers whose medians are wanted too.

        Returns
        -------
        DataFrame
            `cluster`, `quantity` ("size", "mean", "median", or a category's "share"), `column`, `level`, `estimate`,
            `low`, `high`, and the `overall` value of all rows. Estimates weigh the observed values by each row's
            probability of belonging.
        """
        check_number("n_resamples", n_resamples, 2, kind=Integral)
        check_number("confidence", confidence, 0, 1)
        positions = [self._position_of(column) for column in ([medians] if np.ndim(medians) == 0 else medians)]
        for column in (self.model_.schema.shown[position] for position in positions):
            if column.levels:
                raise InputError(f"medians names the column {column.name!r}, which holds categories.")
        with self._showing_progress():
            return bootstrap_intervals(self.resampling(X, sample_weight), n_resamples, confidence, positions)

    def resampling(self, X: TableLike, sample_weight: ArrayLike | None) -> Resampling:
        """Prepare refits to the training rows, without those that are not usual."""
        values = self._values(X)
        weights = as_counts(sample_weight, len(values))
        weights = (np.ones(len(values)) if weights is None else weights) * self.is_usual(X)
        schema = self.model_.schema
        data = Data.of(schema, schema.to_numbers(values)[None, weights > 0], weights[weights > 0], self.standardize)
        return Resampling.of(self.model_, *self._refit(), data, np.random.default_rng(seed_from(self.random_state)))

    def to_numpyro(self) -> "Distribution":
        """Give the density as a NumPyro distribution, for use under `jit`, `grad` and `vmap`.

        Returns
        -------
        numpyro.distributions.Distribution
            Over complete rows in the data's units. A text category is its position in `probabilities_`.
        """
        check_is_fitted(self)
        return self.model_.to_numpyro()

    def _own_class(self) -> type:
        """For a user's subclass, the one that it extends."""
        return next(kind for kind in type(self).__mro__ if kind.__module__.startswith("mdlbench."))

    def describe_arguments(self) -> saving.Header:
        """Give the class and its arguments as JSON. Those that do not decide the model are left out."""
        kind = self._own_class()
        names = [name for name in kind().get_params() if name not in ("backend", "verbose")]
        return {"class": kind.__name__, "arguments": {name: saving.to_json(getattr(self, name)) for name in names}}

    def _model_arrays(self) -> tuple[saving.Header, saving.Arrays]:
        """The model and its reference, which is learned now if no question has needed it yet."""
        header, arrays = saving.to_arrays(self.model_)
        more_header, more_arrays = reference.to_arrays(self._reference.whole()) if self._reference else ({}, {})
        return header | more_header, arrays | more_arrays

    def _saved(self) -> tuple[saving.Header, saving.Arrays]:
        """What a file holds besides the model."""
        return {"network": self.describe_arguments()}, {}

    def save(self, path: str | Path) -> None:
        """Write the fitted model to one versioned file, with no pickle inside, for `mdlbench.load`.

        Parameters
        ----------
        path : str or Path
        """
        check_is_fitted(self)
        header, arrays = self._model_arrays()
        more_header, more_arrays = self._saved()
        header |= more_header
        header |= {"named": self._is_named, "backend": self.backend, "column_numbers": self.column_numbers_}
        header |= {"read_options": self.read_options_, "durations_in_seconds": self.durations_in_seconds_}
        saving.write_archive(path, header, arrays | more_arrays)

    def __getstate__(self) -> dict[str, Any]:
        """Versioned arrays stand in for our own classes, which are then free to move."""
        own_classes = ("layers_", "model_", "_reference")
        state = {name: value for name, value in super().__getstate__().items() if name not in own_classes}
        if hasattr(self, "model_"):
            state["_model"] = self._model_arrays()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        defaults = self._own_class()().get_params()  # for the arguments that the pickle's release lacked
        state = defaults | migrations.upgrade_pickle(state)
        stored = state.pop("_model", None)
        super().__setstate__(state)
        if stored:
            header, arrays = stored
            check_format(header["format"], migrations.MODEL_FORMAT, "This pickle")
            self._show(saving.from_arrays(header, arrays))
            self.set_reference(reference.from_arrays(header, arrays, self.model_.schema))
