"""How every estimator here takes its arguments and tables."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mdlbench.arrays.backends import BACKENDS, choose_backend
from mdlbench.arrays.protocol import Backend
from mdlbench.errors import InputError, check_choice, check_number
from mdlbench.estimators.model import Model
from mdlbench.estimators.training import Training
from mdlbench.network.shapes import check_rows
from mdlbench.tables.checks import check_memory, renumbering
from mdlbench.tables.columns import as_frame, describe_columns, plain_table
from mdlbench.tables.declared import declared_columns
from mdlbench.tables.guesses import at_nearest_levels, guessed_columns
from mdlbench.tables.kinds import COVARIANCES, GAUSSIAN, Column
from mdlbench.tables.schema import Schema
from mdlbench.tables.weights import as_counts

TableLike: TypeAlias = ArrayLike | pd.DataFrame
Seed: TypeAlias = int | np.random.RandomState | None
Bounding: TypeAlias = Mapping[Any, Sequence[float | None]] | Sequence[float | None] | None
Other = TypeVar("Other", bound=BaseEstimator)


def only_numbers(table: TableLike) -> bool:
    return not isinstance(table, pd.DataFrame) or all(map(pd.api.types.is_numeric_dtype, table.dtypes))


def seed_from(random_state: Seed | np.random.Generator) -> int:
    """A number is its own seed. None draws one from NumPy's global state, as in scikit-learn."""
    if isinstance(random_state, Integral):
        check_number("random_state", random_state, 0, 2**63, Integral)
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


class TableEstimator(BaseEstimator):
    family: str | Mapping
    covariance_type: str
    standardize: bool
    random_state: Seed
    dtype: str
    backend: str
    bounds: Bounding = None
    zero_inflated: Sequence[str | int] | None = None
    read_options_: dict[str, Any]  # the keywords of `read_table` that gave the table's cells their meaning
    _durations_in_seconds: bool  # before format 4 they were read in whichever unit a file stored
    _model: Model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _table(self, X: TableLike, continuous: bool, reset: bool) -> np.ndarray | pd.DataFrame:
        """An array if all columns are Gaussian numbers, which is the fast way; otherwise a data frame."""
        X = plain_table(X)
        if continuous and only_numbers(X):
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        if (X := as_frame(X)).empty:
            raise InputError(f"The table is empty: it has {X.shape[0]} rows and {X.shape[1]} columns.")
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def _families(self, table: pd.DataFrame) -> str | Mapping:
        return self.family

    def _widest_full(self, rows: int) -> int:
        """The most Gaussian columns for which `covariance_type="auto"` is full."""
        return 64

    def _schema(self, table: np.ndarray | pd.DataFrame) -> Schema:
        if isinstance(table, pd.DataFrame):
            columns = describe_columns(table, self._families(table))
        else:
            names = getattr(self, "feature_names_in_", range(table.shape[-1]))
            columns = tuple(Column(name, GAUSSIAN) for name in names)
        columns = declared_columns(columns, table, self.bounds, self.zero_inflated)
        wide = sum(column.kind == GAUSSIAN for column in columns) > self._widest_full(table.shape[-2])
        by_width = "diag" if wide else "full"
        return Schema(columns, by_width if self.covariance_type == "auto" else self.covariance_type)

    def _with_columns(self, other: Other) -> Other:
        """Let an estimator inside this one expect the same columns."""
        for name in {"n_features_in_", "feature_names_in_"} & vars(self).keys():
            setattr(other, name, getattr(self, name))
        return other

    def _check_shared_settings(self, *more_covariance_types: str) -> None:
        check_choice("covariance_type", self.covariance_type, (*more_covariance_types, *COVARIANCES))
        check_choice("standardize", self.standardize, (True, False))
        check_choice("dtype", self.dtype, ("float64", "float32"))
        check_choice("backend", self.backend, BACKENDS)

    def _forget(self) -> None:
        """A fit that fails leaves the estimator unfitted."""
        for name in ("_model", "read_options_", "_durations_in_seconds"):
            self.__dict__.pop(name, None)

    def _training(
        self, X: TableLike, sample_weight: ArrayLike | None, fewest_rows: int, widths: tuple[int, ...], starts: int
    ) -> tuple[Training, np.ndarray]:
        """Check a table for a fit of `starts` networks of these `widths`. Also says which rows have any weight."""
        self._forget()
        table = self._table(X, self.family == GAUSSIAN, reset=True)
        weights = as_counts(sample_weight, len(table))
        kept = np.ones(len(table), bool) if weights is None else weights > 0
        if weights is not None and not kept.all():
            table, weights = table[kept], weights[kept]
        check_rows(len(table) if weights is None else max(len(table), weights.sum()), fewest_rows)
        with renumbering(lambda row: np.flatnonzero(kept)[row]):  # count the rows of weight 0 too
            schema = self._schema(table)
            check_memory(schema, len(table), widths, self.dtype, starts)
            numbers = schema.encode(table)
        return Training.of(schema, numbers[None], weights, self.standardize, self.dtype), kept

    def _seed(self) -> int:
        return seed_from(self.random_state)

    def _values(self, X: TableLike) -> np.ndarray:
        """Rows to ask about."""
        check_is_fitted(self)
        table, guessed = self._table_for(self._model.schema, X), self._guessed_columns()
        return self._model.schema.read(at_nearest_levels(table, guessed) if guessed else table)

    def _guessed_columns(self) -> dict[int, Column]:
        schema = self._model.schema
        return {} if schema.continuous == len(schema.shown) else guessed_columns(schema.shown, self.family)

    def _table_for(self, schema: Schema, X: TableLike) -> Any:
        return self._table(X, schema.continuous == len(schema.shown), reset=False)

    def _query(self, X: TableLike) -> tuple[np.ndarray, Backend]:
        """The rows as a batch of one table, and the back end for one pass over them, which never repays compiling."""
        values = self._values(X)
        return self._model.schema.mapped(values)[None], choose_backend(self.backend)
