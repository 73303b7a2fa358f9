"""What a fitted estimator says of rows: what a column should be, which rows are odd and why, and what has moved."""

from collections.abc import Hashable
from difflib import get_close_matches
from numbers import Integral
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from mdlbench.data.columns import as_frame, plain_table
from mdlbench.data.data import Data
from mdlbench.data.guesses import steps_beyond_levels
from mdlbench.data.weights import as_counts
from mdlbench.errors import InputError
from mdlbench.estimators.conditional import Conditional
from mdlbench.estimators.inputs import TableEstimator, TableLike
from mdlbench.model import drift, outliers
from mdlbench.model.density import Density
from mdlbench.model.given_rest import log_tail_probabilities
from mdlbench.model.reference import Reference
from mdlbench.model.survival import without_underflow
from mdlbench.search.reference.pending import PendingReference, TrainingSample

_NAMES_SHOWN = 20


def index_of(X: TableLike, rows: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(rows)


class QuestionsMixin(TableEstimator):
    cluster_layer: ClassVar[int] = 1  # whose cells `predict` gives
    _reference: Reference | PendingReference | None = None

    def note_rows(self, data: Data, seed: int, all_rows: float | None = None, density: Density = ()) -> None:
        """Keep a sample of the unwarped training rows, from which the fitted model's reference can be learned."""
        sample = TrainingSample.of(data, seed, all_rows)
        self._reference = PendingReference(self.model_, lambda: sample, seed, self.cluster_layer, density)

    def set_reference(self, reference: Reference | PendingReference | None) -> None:
        """Take the reference of a model that was not fitted here."""
        self._reference = reference

    @property
    def has_reference(self) -> bool:
        """Whether the model can answer `outlier_pvalues` and `drift`."""
        return self._reference is not None

    def _required_reference(self, query: str) -> Reference | PendingReference:
        check_is_fitted(self)
        if self._reference is None:
            raise InputError(
                f"{query} needs a summary of the training rows, which this model lacks. If an earlier release stored "
                "it, refit it: call fit again. If it is the network of an AutoN or a ClusterN, ask that instead."
            )
        return self._reference

    def _forget(self) -> None:
        super()._forget()
        self.__dict__.pop("_reference", None)

    def _names(self) -> list:
        return self.column_numbers_ or [column.name for column in self.model_.schema.shown]

    def _position_of(self, column: Hashable) -> int:
        """By name; or by position, where no column has that name."""
        check_is_fitted(self)
        names = self._names()
        if isinstance(column, bool | np.bool_):
            raise InputError(f"A column is given by its name or its position; got {column!r}.")
        if isinstance(column, Hashable) and column in names:
            return names.index(column)
        if isinstance(column, Integral) and 0 <= int(column) < len(names):
            return int(column)
        near = get_close_matches(str(column), map(str, names), 1)  # type: ignore[arg-type]
        hint = f"Did you mean {near[0]!r}?" if near else f"Its columns begin {names[:_NAMES_SHOWN]}."
        raise InputError(f"The model has no column {column!r}. {hint}")

    def _blanked(self, X: TableLike, position: int) -> pd.DataFrame:
        """The table, with gaps in one column, which it need not have."""
        frame, names = as_frame(plain_table(X)).copy(deep=False), self._names()
        is_named = all(isinstance(name, str) for name in (*frame.columns, *names))
        if not (names[position] in frame if is_named else frame.shape[1] != len(names) - 1):
            label = names[position] if is_named else -1
            frame.insert(min(position, frame.shape[1]), label, np.nan, allow_duplicates=True)
        elif position < frame.shape[1] and not (is_named and frame.columns[position] != names[position]):
            frame.isetitem(position, np.full(len(frame), np.nan))
        return frame

    def conditional(self, X: TableLike, column: str | int) -> Conditional:
        """Give the distribution of one column for each row, given the rest of that row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            It need not hold the column, whose values are ignored. Missing values are marginalised.
        column : str or int
            Its name, or its position in the training table.

        Returns
        -------
        Conditional
            With the methods `mean()`, `quantile(q)`, `log_density(values)` and `probabilities()`.
        """
        position = self._position_of(column)
        values = self._values(self._blanked(X, position))
        return Conditional(self.model_, values, position, index_of(X, len(values)), position in self.guessed_columns())

    def _log_beyond_levels(self, X: TableLike) -> np.ndarray | float:
        """`(rows, columns)`. A number is read as the nearest of a column's guessed levels, which must not hide it.

        Each step beyond the last level halves its probability.
        """
        guessed = self.guessed_columns()
        return -np.log(2) * steps_beyond_levels(as_frame(plain_table(X)), guessed) if guessed else 0.0

    def outlier_pvalues(self, X: TableLike) -> np.ndarray:
        """Compute for each row the share of rows like the training rows that are at least as odd.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The training rows, or new ones: no row is judged by a mixture that has seen it.

        Returns
        -------
        ndarray of shape (n_rows,)
            Uniform on ordinary rows, and small for outliers.
        """
        reference, values = self._required_reference("outlier_pvalues"), self._values(X)
        judges = reference.panel, reference.margins, reference.calibration
        log_p = outliers.log_pvalues(self.model_.mixture, *judges, values)
        return without_underflow(log_p + np.atleast_2d(self._log_beyond_levels(X)).min(1))

    def explain(self, X: TableLike) -> pd.DataFrame:
        """Compute each value's two-sided tail probability, given the rest of its row.

        For a category it is the probability of all those that are no likelier.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        DataFrame of shape (n_rows, n_columns)
            The smallest of a row marks its likeliest culprit. A missing value has NaN.
        """
        if hasattr(self, "model_") and np.shape(X) == (0, len(self._names())):  # as when no row was flagged
            return pd.DataFrame(index=index_of(X, 0), columns=self._names(), dtype=float)
        values = self._values(X)
        log_p = log_tail_probabilities(self.model_.density, values) + self._log_beyond_levels(X)
        return pd.DataFrame(without_underflow(log_p), index_of(X, len(values)), self._names())

    def take_census(self, X: TableLike, sample_weight: ArrayLike | None = None) -> drift.Census:
        """Count the rows for `changes`. The counts of a table's pieces add up, with `trees.total`."""
        reference, values = self._required_reference("drift"), self._values(X)
        weights = np.ones(len(values)) if sample_weight is None else np.asarray(sample_weight, float)
        return self.model_.census(values, weights, reference.bins, self.cluster_layer)

    def changes(self, census: drift.Census) -> tuple[list[drift.Change], drift.Change]:
        """Compare a census with that of the training rows: each column, and then the clusters' shares."""
        reference = self._required_reference("drift")
        of_columns = drift.column_changes(self.model_.schema.with_warps({}), reference.bins, reference.census, census)
        return of_columns, drift.cluster_change(reference.census, reference.held_out_shares, census)

    def drift(self, X: TableLike, sample_weight: ArrayLike | None = None) -> pd.DataFrame:
        """Test for each column whether its values, or its gaps, are distributed as in the training rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        DataFrame of shape (n_columns, 2)
            By column, its `p_value` and its `shift`: how far its mean has risen, in the training rows' standard
            deviations; or for categories, the share of rows that would have to change theirs.
        """
        self._required_reference("drift")
        of_columns, _ = self.changes(self.take_census(X, as_counts(sample_weight, len(as_frame(plain_table(X))))))
        return pd.DataFrame(of_columns, pd.Index(self._names(), name="column"))[["p_value", "shift"]]
