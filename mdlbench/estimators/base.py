"""What every estimator here shares: reading a table, and answering from a fitted model."""

from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mdlbench.errors import InputError, RowError, check_choice, check_format, check_number
from mdlbench.estimators import legacy, saving
from mdlbench.estimators.model import Model
from mdlbench.estimators.training import Training
from mdlbench.network.backends import BACKENDS, Backend, choose_backend
from mdlbench.network.shapes import check_rows
from mdlbench.tables.checks import check_memory, check_weights
from mdlbench.tables.columns import describe_columns, plain_table
from mdlbench.tables.kinds import COVARIANCES, GAUSSIAN, Column
from mdlbench.tables.schema import Schema

TableLike: TypeAlias = ArrayLike | pd.DataFrame
Seed: TypeAlias = int | np.random.RandomState | None
_VIEWS = ("weights_", "means_", "covariances_", "probabilities_", "layers_", "families_")


def _only_numbers(table: TableLike) -> bool:
    return not isinstance(table, pd.DataFrame) or all(map(pd.api.types.is_numeric_dtype, table.dtypes))


class MixtureEstimator(DensityMixin, BaseEstimator):
    family: str | Mapping
    covariance_type: str
    standardize: bool
    random_state: Seed
    dtype: str
    backend: str
    _model: Model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __setattr__(self, name: str, value: object) -> None:
        if name in _VIEWS and hasattr(self, "_model"):
            raise AttributeError(f"{name} only shows the fitted model, and setting it would change nothing. Fit again.")
        super().__setattr__(name, value)

    def _table(self, X: TableLike, continuous: bool, reset: bool) -> np.ndarray | pd.DataFrame:
        """An array if all columns are Gaussian numbers, which is the fast way; otherwise a data frame."""
        X = plain_table(X)
        if continuous and _only_numbers(X):
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        if not isinstance(X, pd.DataFrame):
            values = np.array(X, object) if isinstance(X, list) else X  # or NumPy turns numbers into text
            X = pd.DataFrame(check_array(values, dtype=None, ensure_all_finite=False)).infer_objects()
        if X.empty:
            raise InputError(f"The table is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _schema(self, table: np.ndarray | pd.DataFrame) -> Schema:
        if isinstance(table, pd.DataFrame):
            return Schema(describe_columns(table, self.family), self.covariance_type)
        names = getattr(self, "feature_names_in_", range(table.shape[-1]))
        return Schema(tuple(Column(name, GAUSSIAN) for name in names), self.covariance_type)

    def _check_shared_settings(self, *more_covariance_types: str) -> None:
        check_choice("covariance_type", self.covariance_type, (*more_covariance_types, *COVARIANCES))
        check_choice("standardize", self.standardize, (True, False))
        check_choice("dtype", self.dtype, ("float64", "float32"))
        check_choice("backend", self.backend, BACKENDS)

    def _training(
        self, X: TableLike, sample_weight: ArrayLike | None, fewest_rows: int, widths: tuple[int, ...], starts: int
    ) -> tuple[Training, np.ndarray]:
        """Check a table for a fit of `starts` networks of these `widths`. Also says which rows have any weight."""
        self.__dict__.pop("_model", None)  # a fit that fails leaves the estimator unfitted
        table = self._table(X, self.family == GAUSSIAN, reset=True)
        weights = check_weights(sample_weight, len(table))
        kept = np.ones(len(table), bool) if weights is None else weights > 0
        if weights is not None and not kept.all():
            table, weights = table[kept], weights[kept]
        check_rows(len(table) if weights is None else max(len(table), weights.sum()), fewest_rows)
        schema = self._schema(table)
        check_memory(schema, len(table), widths, self.dtype, starts)
        try:
            numbers = schema.encode(table)
        except RowError as error:  # count the rows of weight 0 too
            raise RowError(int(np.flatnonzero(kept)[error.args[0]]), error.args[1]) from None
        return Training.of(schema, numbers[None], weights, self.standardize, self.dtype), kept

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            check_number("random_state", self.random_state, 0, 2**63, Integral)
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _adopt(self, model: Model) -> None:
        """Become this fitted model."""
        self.__dict__.pop("_model", None)
        self.layers_, network = model.layers(), model.network
        self.weights_ = self.layers_[0].weights
        self.means_, self.covariances_, self.probabilities_ = self.layers_[0].cells
        self.families_ = {column.name: column.kind for column in model.schema.columns}
        self.n_iter_, self.converged_ = int(network.iterations[0]), bool(network.converged[0])
        self.cost_history_ = network.history[0, : self.n_iter_]
        self.empty_cells_, self.collapsed_cells_ = np.flatnonzero(self.weights_ == 0), np.flatnonzero(network.collapsed)
        self._model = model

    def _query(self, X: TableLike) -> tuple[np.ndarray, Backend]:
        """The rows as a batch of one table, and the back end for one pass over them, which never repays compiling."""
        check_is_fitted(self)
        schema = self._model.schema
        numbers = schema.encode(self._table(X, schema.continuous == len(schema.columns), reset=False))
        return numbers[None], choose_backend(self.backend)

    def _links_up_to(self, layer: int) -> list[np.ndarray]:
        if isinstance(layer, bool) or not isinstance(layer, Integral) or not 1 <= layer <= len(self.layers_):
            raise InputError(f"layer must be between 1 and {len(self.layers_)}, the network's depth; got {layer!r}.")
        return [links[0] for links in self._model.network.links[: layer - 1]]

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
        query = self._query(X)
        return self._model.density.log_density(*query)[0]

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
        return float(np.average(scores, weights=check_weights(sample_weight, len(scores))))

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
        query = self._query(X)
        cells = self._model.network.density.ask("likeliest", *query)[0]
        for links in self._links_up_to(layer):
            cells = links.argmax(1)[cells]
        return cells

    def predict_proba(self, X: TableLike, layer: int = 1) -> np.ndarray:
        """Compute the posterior over layer 1, and carry it up through all links.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        layer : int, default=1

        Returns
        -------
        ndarray of shape (n_rows, n_cells)
        """
        query = self._query(X)
        posterior = self._model.network.density.ask("posterior", *query)[0]
        for links in self._links_up_to(layer):
            posterior = posterior @ links
        return posterior

    def fit_predict(self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None) -> np.ndarray:
        """Call `fit` with these arguments, and return `predict(X)`."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def _likelihood(self, X: TableLike, sample_weight: ArrayLike | None) -> tuple[float, float]:
        """Layer 1's log-likelihood of the rows, and their number."""
        query = self._query(X)
        scores = self._model.network.density.log_density(*query)[0]
        weights = check_weights(sample_weight, len(scores))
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
        return float(self._model.network.bic_penalty(rows) - 2 * likelihood)

    def mdl(self, X: TableLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute the description length of the rows and the network. It compares widths of layer 1 only.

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
        return float(self._model.network.model_length(rows)[0] - likelihood)

    def impute(self, X: TableLike) -> np.ndarray | pd.DataFrame:
        """Put conditional means in place of missing numbers, and modes in place of missing categories.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray or DataFrame of shape (n_rows, n_columns)
            A filled copy.
        """
        query = self._query(X)
        filled = self._model.schema.decode(self._model.density.fill(*query)[0])
        if not isinstance(X, pd.DataFrame):
            return filled.to_numpy()
        result = X.copy()
        for position, column in enumerate(self._model.schema.columns):
            old, new = X.iloc[:, position], filled.iloc[:, position].to_numpy()
            if old.hasnans:
                keeps_type = column.levels and isinstance(old.dtype, pd.CategoricalDtype)
                result.isetitem(position, pd.Categorical(new, column.levels, old.cat.ordered) if keeps_type else new)
        return result

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
        """Draw new rows.

        Parameters
        ----------
        n_samples : int, default=1

        Returns
        -------
        rows : ndarray or DataFrame of shape (n_samples, n_columns)
            A DataFrame if a column holds text.
        cells : ndarray of int, of shape (n_samples,)
            The cell of layer 1 that each came from; for AutoN, its likeliest.
        """
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, kind=Integral)
        numbers, cells = self._model.density.sample(n_samples, np.random.default_rng(self._seed()))
        if self._model.stack is not None:
            cells = self._model.network.density.ask("likeliest", numbers[None])[0]
        frame = self._model.schema.decode(numbers)
        return frame.to_numpy(float) if _only_numbers(frame) else frame, cells

    def _description(self) -> saving.Header:
        """The class and its arguments; for a user's subclass, those of the one that it extends."""
        kind = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("mdlbench."))
        names = [name for name in kind().get_params() if name != "backend"]
        return {"class": kind.__name__, "arguments": {name: saving.to_json(getattr(self, name)) for name in names}}

    def _saved(self) -> tuple[saving.Header, saving.Arrays]:
        """What a file holds besides the model."""
        return {"network": self._description()}, {}

    def save(self, path: str | Path) -> None:
        """Write the fitted model to one versioned file, with no pickle inside, for `mdlbench.load`.

        Parameters
        ----------
        path : str or Path
        """
        check_is_fitted(self)
        (header, arrays), (more_header, more_arrays) = saving.to_arrays(self._model), self._saved()
        header |= {**more_header, "named": hasattr(self, "feature_names_in_"), "backend": self.backend}
        saving.write(path, header, arrays | more_arrays)

    def __getstate__(self) -> dict[str, Any]:
        """Versioned arrays stand in for our own classes, which are then free to move."""
        state = {name: value for name, value in super().__getstate__().items() if name != "layers_"}
        if "_model" in state:
            state["_model"] = saving.to_arrays(self._model)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state, model = {"backend": "auto", **state}, None
        if "_model" in state:
            check_format(state["_model"][0]["format"], saving.FORMAT, "This pickle")
            model = saving.from_arrays(*state.pop("_model"))
        elif "_mixture" in state:
            model = legacy.take_model(state)
        super().__setstate__(state)
        if model:
            self._adopt(model)
