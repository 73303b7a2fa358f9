"""The tables that any fitted estimator makes: completed copies of a table, and new rows."""

import warnings
from collections.abc import Iterator, Mapping
from numbers import Integral

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mdlbench.arrays import trees
from mdlbench.data.columns import as_frame, only_numbers, plain_table
from mdlbench.errors import DataWarning, InputError, RowError, check_number
from mdlbench.estimators.inputs import Seed, TableLike, seed_from
from mdlbench.estimators.questions import QuestionsMixin
from mdlbench.limits import check_limit
from mdlbench.model.density import Density
from mdlbench.model.given_rest import log_tail_probabilities

_LOG_LEAST = np.log(np.finfo(float).tiny)  # a smaller probability is 0


class DrawingMixin(QuestionsMixin):
    def impute(
        self, X: TableLike, draws: int | None = None, random_state: Seed | np.random.Generator = None
    ) -> np.ndarray | pd.DataFrame | list[pd.DataFrame]:
        """Put conditional means in place of missing numbers, and modes in place of missing categories; or draw them.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        draws : int, optional
            Make this many copies instead, each with a draw of every row's missing values. Each copy also has its own
            draw of the model's parameters, so that estimates can be pooled by Rubin's rules.
        random_state : int, RandomState or Generator, optional
            For the draws. Without it, each call gives fresh ones.

        Returns
        -------
        ndarray or DataFrame of shape (n_rows, n_columns)
            A filled copy. With `draws`, a list of DataFrames, or an array of shape (draws, n_rows, n_columns).
        """
        values = self._values(X)
        if draws is None:
            return self._filled(X, self.model_.best_guesses(values))
        check_number("draws", draws, 1, kind=Integral)
        check_limit("imputed cells", int(draws) * values.size)
        random = np.random.default_rng(seed_from(random_state))
        by_number = dict(self.completions(X, self.plausible_densities(random), draws, random))
        tables = [by_number[number] for number in range(draws)]
        return tables if isinstance(X, pd.DataFrame) else np.stack(tables)

    def plausible_densities(self, random: np.random.Generator) -> list[Density]:
        """List the model's replicates in a random order; or its own density, if it has none."""
        if self._reference is None:
            cause = "This model holds no replicates of its parameters, so its draws are too sure for Rubin's rules"
            warnings.warn(f"{cause}. Refit it.", DataWarning, stacklevel=3)
        batches = self._reference.replicates if self._reference else ()
        each = [trees.for_fits(batch, np.s_[i : i + 1]) for batch in batches for i in range(len(batch.weights))]
        return [(each[i],) for i in random.permutation(len(each))] or [self.model_.density]

    def completions(
        self, X: TableLike, densities: list[Density], draws: int, random: np.random.Generator
    ) -> Iterator[tuple[int, np.ndarray | pd.DataFrame]]:
        """Give so many completed copies, each with its number. That decides which of the densities completes it."""
        copies = self.model_.completions(self._values(X), densities, draws, random)
        return ((number, self._filled(X, each)) for number, each in copies)

    def _filled(self, X: TableLike, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Copy the table, with these completed values where it lacks its own."""
        filled = self.model_.schema.write(values)
        for position in self.guessed_columns():  # where an observed number may have been read as its nearest level
            observed = pd.to_numeric(as_frame(plain_table(X)).iloc[:, position]).to_numpy(float, na_value=np.nan)
            if (np.abs(observed - filled.iloc[:, position]) > 0).any():
                filled.isetitem(position, np.where(np.isnan(observed), filled.iloc[:, position], observed))
        domains = self.model_.domains
        if not isinstance(X, pd.DataFrame):
            is_float32 = domains and getattr(X, "dtype", None) == np.float32
            return filled.to_numpy(np.float32 if is_float32 else None)
        result = X.copy()
        for position, column in enumerate(self.model_.schema.shown):
            old, new = X.iloc[:, position], filled.iloc[:, position]
            if not old.hasnans:
                continue
            if isinstance(old.dtype, pd.CategoricalDtype):
                if set(new) <= set(column.levels):
                    new = new.astype(pd.CategoricalDtype(column.levels, old.cat.ordered))
            elif domains and domains.columns[position].dtype == str(old.dtype):
                new = new.astype(old.dtype)
            result.isetitem(position, new.array)
        return result

    def sample(
        self, n_samples: int = 1, random_state: Seed | np.random.Generator = None, *, given: Mapping | None = None
    ) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
        """Draw new rows.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional
            Without it, each call gives fresh rows. The estimator's own seed decides only its fit.
        given : dict, optional
            A value for each of some columns, by name or position. The others are drawn given those.

        Returns
        -------
        rows : ndarray or DataFrame of shape (n_samples, n_columns)
            A DataFrame if a column holds text.
        cells : ndarray of int, of shape (n_samples,)
            The cell of layer 1 that each came from; for AutoN, its likeliest; for ClusterN, its cluster.
        """
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, kind=Integral)
        random, condition = np.random.default_rng(seed_from(random_state)), self._condition(given)
        if condition is None:
            values, cells = self.model_.sample(n_samples, random)
        else:
            values, cells = self.model_.sample_given(condition, n_samples, random)
        frame = self.model_.schema.write(values)
        labels = self._sampled_labels(frame, cells)
        for position, value in self._by_position(given or {}).items():
            if position in self.guessed_columns():  # where it may have been read as its nearest level
                frame.isetitem(position, np.full(n_samples, value))
        if not self.model_.domains:
            return frame.to_numpy(float) if only_numbers(frame) else frame, labels
        typed = self.model_.domains.typed(frame, self.model_.schema.shown)
        if not only_numbers(frame):
            return typed, labels
        dtype, *others = set(typed.dtypes)
        return frame.to_numpy(float if others or not isinstance(dtype, np.dtype) else dtype), labels

    def _by_position(self, given: Mapping) -> dict[int, object]:
        return {self._position_of(column): value for column, value in given.items()}

    def _condition(self, given: Mapping | None) -> np.ndarray | None:
        """The `(1, columns)` values of a row that holds only what is given. None if nothing is."""
        if isinstance(given, pd.Series):
            given = given.to_dict()
        if not isinstance(given, Mapping | None):
            raise InputError(f'given must map columns to values, as in {{"region": "North"}}; got {given!r}.')
        if not given:
            return None
        names, by_position = self._names(), self._by_position(given)
        for position, value in by_position.items():
            if not pd.api.types.is_scalar(value) or pd.isna(value):
                raise InputError(f"given needs one value for column {names[position]!r}; got {value!r}.")
        row = pd.DataFrame([[by_position.get(position, np.nan) for position in range(len(names))]], columns=names)
        try:
            values = self._values(row)
        except RowError as error:
            fault, _, _mend = error.args[1].rpartition(". ")  # which is for a table's rows
            raise InputError(f"In given, {fault or error.args[1].rstrip('.')}.") from None

        (log_p,) = log_tail_probabilities(self.model_.density, values)
        for place, domain in self.model_.gaussian_domains().items():
            if abs(domain.clipped(values[0, place]) - values[0, place]) > 0:
                log_p[self.model_.schema.order[place]] = -np.inf
        if log_p[culprit := int(np.nanargmin(log_p))] < _LOG_LEAST:
            condition = f"column {names[culprit]!r}: {by_position[culprit]!r}"
            raise InputError(f"In given, {condition} has zero density under the model, or too little to represent.")
        return values

    def _sampled_labels(self, rows: pd.DataFrame, cells: np.ndarray) -> np.ndarray:
        """What `sample` says of rows that came from these cells of the density."""
        return cells
