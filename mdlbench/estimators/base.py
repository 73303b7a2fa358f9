"""What every estimator here answers from its fitted model."""

from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import entr
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from mdlbench.arrays.backends import choose_backend
from mdlbench.errors import InputError, check_format, check_number
from mdlbench.estimators import imputing, legacy, saving, views
from mdlbench.estimators.inputs import Seed, TableEstimator, TableLike, only_numbers, seed_from
from mdlbench.estimators.intervals import Refit, intervals
from mdlbench.estimators.model import Model
from mdlbench.limits import check_limit
from mdlbench.tables.columns import as_frame, plain_table
from mdlbench.tables.weights import as_counts

if TYPE_CHECKING:
    from numpyro.distributions import Distribution

_VIEWS = ("weights_", "means_", "covariances_", "probabilities_", "layers_", "families_", "warps_", "dof_", "loadings_")


class MixtureEstimator(DensityMixin, TableEstimator):
    def __setattr__(self, name: str, value: object) -> None:
        if name in _VIEWS and hasattr(self, "_model"):
            raise AttributeError(f"{name} only shows the fitted model, and setting it would change nothing. Fit again.")
        super().__setattr__(name, value)

    def _adopt(self, model: Model) -> None:
        """Become this fitted model."""
        self.__dict__.pop("_model", None)
        self.layers_, network = model.layers(), model.network
        self.weights_ = self.layers_[0].weights
        self.means_, self.covariances_, self.probabilities_ = self.layers_[0].cells
        self.families_ = {column.name: column.kind for column in model.schema.shown}
        self.families_ |= {model.schema.name_at(place): "zero_inflated" for place in model.schema.spikes}
        self.dof_ = None if network.layers[0].dof is None else float(network.layers[0].dof[0, 0])
        self.loadings_ = model.loadings()
        self.n_iter_, self.converged_ = int(network.iterations[0]), bool(network.converged[0])
        self.cost_history_ = network.history[0, : self.n_iter_]
        self.empty_cells_, self.collapsed_cells_ = np.flatnonzero(self.weights_ == 0), np.flatnonzero(network.collapsed)
        self.warps_ = {column.name: column.warp[:3] for column in model.schema.columns if column.warp}
        self.n_starts_ = 1 if network.start_costs is None else network.start_costs.shape[1]
        self.n_recurrences_ = network.recurrences
        self.__dict__.setdefault("read_options_", {})
        self.__dict__.setdefault("_durations_in_seconds", True)
        self._model = model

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
        values = self._values(X)
        return views.log_density(self._model.views, values, choose_backend(self.backend))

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
        scores = self._model.log_likelihoods(*query)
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
        return float(self._model.parameters * np.log(rows) - 2 * likelihood)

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
        return float(-2 * (self._likelihood(X, sample_weight)[0] - self._model.parameters))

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
        network = self._model.network
        warps = (self._model.parameters - network.parameters) / 2 * np.log(rows)
        return float(network.model_length(rows)[0] + warps - likelihood)

    def _refit(self) -> Refit:
        raise NotImplementedError

    def _usual(self, X: TableLike) -> np.ndarray | bool:
        """Which rows a fit would learn from."""
        return True

    def bootstrap(
        self, X: TableLike, sample_weight: ArrayLike | None = None, n_resamples: int = 200, confidence: float = 0.95
    ) -> pd.DataFrame:
        """Compute percentile intervals for the size and the means of each group that `predict` gives.

        Each resample is refitted from the fitted links, and its groups are matched to the fitted ones.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The training rows.
        sample_weight : array-like of shape (n_rows,), optional
        n_resamples : int, default=200
        confidence : float, default=0.95

        Returns
        -------
        DataFrame
            `cluster`, `quantity` ("size", "mean", or a category's "share"), `column`, `level`, `estimate`, `low`
            and `high`. Estimates weigh the observed values by each row's probability of belonging.
        """
        check_number("n_resamples", n_resamples, 2, kind=Integral)
        check_number("confidence", confidence, 0, 1)
        (numbers,), random = self._query(X)[0], np.random.default_rng(self._seed())
        weights = as_counts(sample_weight, len(numbers))
        weights = (np.ones(len(numbers)) if weights is None else weights) * self._usual(X)
        return intervals(self._model, self._refit(), numbers, weights, n_resamples, confidence, random)

    def impute(
        self, X: TableLike, draws: int | None = None, random_state: Seed | np.random.Generator = None
    ) -> np.ndarray | pd.DataFrame | list[pd.DataFrame]:
        """Put conditional means in place of missing numbers, and modes in place of missing categories; or draw them.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        draws : int, optional
            Make this many copies instead, each with an independent draw of every row's gaps given the rest of it.
        random_state : int, RandomState or Generator, optional
            For the draws. Without it, each call gives fresh ones.

        Returns
        -------
        ndarray or DataFrame of shape (n_rows, n_columns)
            A filled copy. With `draws`, a list of DataFrames, or an array of shape (draws, n_rows, n_columns).
        """
        values = self._values(X)
        if draws is None:
            return self._filled(X, imputing.means(self._model.views, values))
        check_number("draws", draws, 1, kind=Integral)
        check_limit("imputed cells", int(draws) * values.size)
        copies = imputing.draws(self._model.views, values, draws, np.random.default_rng(seed_from(random_state)))
        tables = [self._filled(X, each) for each in copies]
        return tables if isinstance(X, pd.DataFrame) else np.stack(tables)

    def _filled(self, X: TableLike, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        filled = self._model.schema.write(values)
        for position in self._guessed_columns():  # where an observed number may have been read as its nearest level
            observed = pd.to_numeric(as_frame(plain_table(X)).iloc[:, position]).to_numpy(float, na_value=np.nan)
            if (np.abs(observed - filled.iloc[:, position]) > 0).any():
                filled.isetitem(position, np.where(np.isnan(observed), filled.iloc[:, position], observed))
        if not isinstance(X, pd.DataFrame):
            return filled.to_numpy()
        result = X.copy()
        for position, column in enumerate(self._model.schema.shown):
            old, new = X.iloc[:, position], filled.iloc[:, position].to_numpy()
            if old.hasnans:
                keeps_type = isinstance(old.dtype, pd.CategoricalDtype) and set(new) <= set(column.levels)
                result.isetitem(position, pd.Categorical(new, column.levels, old.cat.ordered) if keeps_type else new)
        return result

    def sample(
        self, n_samples: int = 1, random_state: Seed | np.random.Generator = None
    ) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
        """Draw new rows.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional
            Without it, each call gives fresh rows. The estimator's own seed decides only its fit.

        Returns
        -------
        rows : ndarray or DataFrame of shape (n_samples, n_columns)
            A DataFrame if a column holds text.
        cells : ndarray of int, of shape (n_samples,)
            The cell of layer 1 that each came from; for AutoN, its likeliest; for ClusterN, its cluster.
        """
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, kind=Integral)
        values, cells = views.sample(self._model.views, n_samples, np.random.default_rng(seed_from(random_state)))
        frame = self._model.schema.write(values)
        return frame.to_numpy(float) if only_numbers(frame) else frame, self._sampled_labels(frame, cells)

    def _sampled_labels(self, rows: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
        return cells

    def to_numpyro(self) -> "Distribution":
        """Give the density as a NumPyro distribution, for use under `jit`, `grad` and `vmap`.

        Returns
        -------
        numpyro.distributions.Distribution
            Over complete rows in the data's units. A text category is its position in `probabilities_`.
        """
        from mdlbench.estimators.distribution import RowDistribution  # which loads JAX

        check_is_fitted(self)
        return RowDistribution(self._model)

    def _own_class(self) -> type:
        """For a user's subclass, the one that it extends."""
        return next(kind for kind in type(self).__mro__ if kind.__module__.startswith("mdlbench."))

    def _description(self) -> saving.Header:
        kind = self._own_class()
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
        header |= {"read_options": self.read_options_, "durations_in_seconds": self._durations_in_seconds}
        saving.write(path, header, arrays | more_arrays)

    def __getstate__(self) -> dict[str, Any]:
        """Versioned arrays stand in for our own classes, which are then free to move."""
        state = {name: value for name, value in super().__getstate__().items() if name != "layers_"}
        if "_model" in state:
            state["_model"] = saving.to_arrays(self._model)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An argument that the pickle's release lacked has its default.
        state, model = {**self._own_class()().get_params(), **state}, None
        if "_model" in state:
            check_format(state["_model"][0]["format"], saving.FORMAT, "This pickle")
            model = saving.from_arrays(*state.pop("_model"))
        elif "_mixture" in state:
            model = legacy.take_model(state)
        super().__setstate__(state)
        if model:
            self._durations_in_seconds = state.get("_durations_in_seconds", False)
            self._adopt(model)
