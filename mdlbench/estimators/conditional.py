"""What `conditional` returns: the distribution of one column for each row, given the rest of that row."""

from collections.abc import Callable
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mdlbench.data.guesses import at_nearest_levels
from mdlbench.errors import InputError
from mdlbench.families import BERNOULLI, FAMILIES, ORDINAL
from mdlbench.model.given_rest import GivenRest, LevelsGivenRest, NumbersGivenRest, ask_given_rest
from mdlbench.model.model import Model


class Conditional:
    """The distribution of one column for each row of a table. Each method works through the rows when it is called."""

    def __init__(self, model: Model, values: np.ndarray, position: int, index: pd.Index, is_guessed: bool) -> None:
        self._model, self._values, self._index, self._is_guessed = model, values, index, is_guessed
        self._column, self._place = model.schema.shown[position], int(model.schema.places[position])

    def __repr__(self) -> str:
        return f"<Conditional of the {self._column.kind} column {self._column.name!r}, for {len(self._index):,} rows>"

    def _ask(self, question: Callable[[slice, GivenRest], np.ndarray], values: np.ndarray | None = None) -> np.ndarray:
        return ask_given_rest(self._model.density, self._values if values is None else values, self._place, question)

    def _refuse_unordered(self, what: str) -> None:
        if self._column.levels and self._column.kind not in (BERNOULLI, ORDINAL):
            mend = "Use probabilities(), or fit it as ordinal if they have an order"
            raise InputError(f"Column {self._column.name!r} holds categories, so it has no {what}. {mend}.")

    def mean(self) -> np.ndarray:
        """Compute each row's mean, which is not rounded.

        Returns
        -------
        ndarray of shape (n_rows,)
            Levels that are not numbers are treated as in `means_`.
        """
        self._refuse_unordered("mean")
        column = self._column

        def of_rows(rows: slice, distribution: GivenRest) -> np.ndarray:
            if isinstance(distribution, NumbersGivenRest):
                return distribution.mean()
            if all(isinstance(level, Real) for level in column.levels):
                return distribution.probabilities @ np.array(column.levels, float)
            family = FAMILIES[column.kind]
            return np.asarray(family.column_mean(column, distribution.probabilities[:, -len(family.entries(column)) :]))

        domain = self._model.gaussian_domains().get(self._place)
        return domain.clipped(self._ask(of_rows)) if domain else self._ask(of_rows)

    def quantile(self, q: ArrayLike) -> np.ndarray:
        """Compute quantiles, which keep to what the column can hold.

        Parameters
        ----------
        q : float or array-like of shape (n_levels,)
            Between 0 and 1, such as `[0.05, 0.95]` for a 90% interval.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_levels)
        """
        self._refuse_unordered("quantiles")
        levels = np.asarray(q)
        if (
            levels.dtype.kind not in "iuf"
            or levels.ndim > 1
            or not levels.size
            or not ((levels > 0) & (levels < 1)).all()
        ):
            raise InputError(f"q must be a number, or a list of numbers, above 0 and below 1; got {q!r}.")
        found = self._ask(lambda rows, given: np.column_stack([given.quantile(level) for level in levels.ravel()]))
        found = self._model.held_quantiles(found, self._place)
        return FAMILIES[self._column.kind].decode(self._column, found).reshape(len(found), *levels.shape)

    def _encoded(self, values: np.ndarray) -> np.ndarray:
        """Numbers that the column cannot hold are not refused: they have no density."""
        column, frame = self._column, pd.DataFrame(values.ravel()).infer_objects()
        own = (at_nearest_levels(frame, {0: column}) if self._is_guessed else frame)[0]
        if column.levels:
            return FAMILIES[column.kind].encode(column, own).reshape(values.shape)
        numbers = pd.to_numeric(own, errors="coerce").to_numpy(float, na_value=np.nan)
        column.refuse(own, np.isnan(numbers), "not a number")
        return numbers.reshape(values.shape)

    def log_density(self, values: ArrayLike) -> np.ndarray:
        """Compute the log-density of some values of the column; for a discrete one, their log-probability.

        Parameters
        ----------
        values : scalar, or array-like of shape (n_rows,) or (n_rows, n_values)
            If the table has one row, any number of values. A missing value gives NaN.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_values)
        """
        given = np.asarray(values, object if self._column.levels or isinstance(values, list) else None)
        count = len(self._values)
        if given.ndim > 2 or (given.ndim and count > 1 and len(given) not in (1, count)):
            shapes = f"one value, or the shape ({count},) or ({count}, any)"
            raise InputError(f"The table has {count:,} rows, so values must be {shapes}; got the shape {given.shape}.")
        own = self._encoded(np.atleast_1d(given))
        own = np.broadcast_to(own, (max(count, len(own)), *own.shape[1:]))
        by_row = own.reshape(len(own), -1)
        finite = np.where(np.isfinite(by_row), by_row, 0)

        def of_rows(rows: slice, distribution: GivenRest) -> np.ndarray:
            return np.column_stack([distribution.log_density(each) for each in finite[rows].T])

        found = self._ask(of_rows, np.broadcast_to(self._values, (len(own), self._values.shape[1])))
        return np.where(np.isfinite(by_row), found, -np.abs(by_row)).reshape(own.shape)

    def probabilities(self) -> pd.DataFrame:
        """Compute the probability of each category, for a Bernoulli, categorical or ordinal column.

        Returns
        -------
        DataFrame of shape (n_rows, n_categories)
        """
        if not self._column.levels:
            mend = "Use mean(), quantile(q) or log_density(values)"
            raise InputError(f"Column {self._column.name!r} holds numbers, and has no categories. {mend}.")

        def of_rows(rows: slice, distribution: GivenRest) -> np.ndarray:
            assert isinstance(distribution, LevelsGivenRest)
            return distribution.probabilities

        return pd.DataFrame(self._ask(of_rows), self._index, list(self._column.levels))
