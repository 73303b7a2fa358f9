"""How every estimator here takes its arguments and tables."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mdlbench import progress
from mdlbench.arrays.backends import BACKENDS, choose_backend
from mdlbench.arrays.protocol import Backend
from mdlbench.data.columns import are_measurements, as_table, only_numbers, plain_table
from mdlbench.data.data import Data
from mdlbench.data.guesses import at_nearest_levels, guessed_columns
from mdlbench.data.options import Bounding, TableOptions
from mdlbench.engine.preparation import prepare_data
from mdlbench.engine.spec import Spec
from mdlbench.errors import check_choice, check_number
from mdlbench.families.base.column import Column
from mdlbench.families.gaussian.choice import COVARIANCES
from mdlbench.model.model import Model

TableLike: TypeAlias = ArrayLike | pd.DataFrame
Seed: TypeAlias = int | np.random.RandomState | None


def seed_from(random_state: Seed | np.random.Generator) -> int:
    """A number is its own seed. None draws one from NumPy's global state, as in scikit-learn."""
    if isinstance(random_state, Integral):
        check_number("random_state", random_state, 0, 2**63, Integral)
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31))
    return int(check_random_state(random_state).randint(2**31))


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def blur_from(blur: float | str) -> float | None:
    """Check the argument, and return it as a `Spec` has it."""
    if is_auto(blur):
        return None
    check_number('blur, unless it is "auto",', blur, 0)
    return float(blur)


class TableEstimator(BaseEstimator):
    family: str | Mapping
    covariance_type: str
    standardize: bool
    random_state: Seed
    dtype: str
    backend: str
    verbose: bool
    bounds: Bounding = None
    zero_inflated: Sequence[str | int] | None = None
    model_: Model
    column_numbers_: list[int] | None = None  # a data frame's own labels, if they are numbers other than the positions
    read_options_: dict[str, Any]  # the keywords of `read_table` that gave the table's values their meaning
    durations_in_seconds_: bool  # False for an older model, whose durations were in the unit that their file stored

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _check_shared_settings(self, *more_covariance_types: str) -> None:
        check_choice("covariance_type", self.covariance_type, (*more_covariance_types, *COVARIANCES))
        check_choice("standardize", self.standardize, (True, False))
        check_choice("dtype", self.dtype, ("float64", "float32"))
        check_choice("backend", self.backend, BACKENDS)

    def _showing_progress(self, unit: str = "") -> AbstractContextManager:
        return progress.shown(type(self).__name__, self.verbose, unit)

    def table_options(self) -> TableOptions:
        """Gather the arguments that say how a table becomes numbers."""
        return TableOptions(
            family=self.family,
            covariance_type=self.covariance_type,
            bounds=self.bounds,
            zero_inflated=self.zero_inflated,
            standardize=self.standardize,
            names=getattr(self, "feature_names_in_", None),
        )

    def _checked_table(self, X: TableLike, only_measurements: bool, reset: bool) -> np.ndarray | pd.DataFrame:
        """Note the table's columns if `reset`. Otherwise refuse any but those that were noted."""
        X = plain_table(X)
        if (
            reset
            and isinstance(X, pd.DataFrame)
            and X.columns.dtype.kind in "iu"
            and list(X) != list(range(X.shape[1]))
        ):
            self.column_numbers_ = X.columns.tolist()
        if only_measurements and only_numbers(X):
            return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        return validate_data(self, as_table(X, only_measurements), reset=reset, skip_check_array=True)

    def _forget(self) -> None:
        """Called as a fit begins, so that one that fails leaves the estimator unfitted."""
        for name in ("model_", "read_options_", "durations_in_seconds_", "column_numbers_"):
            self.__dict__.pop(name, None)

    def _begin_fit(
        self, X: TableLike, sample_weight: ArrayLike | None, spec: Spec, fewest_rows: int | None = None
    ) -> tuple[Data, np.ndarray]:
        """Forget any earlier fit, note the table's columns, and return what `prepare_data` does."""
        self._forget()
        table = self._checked_table(X, are_measurements(X, self.family), reset=True)
        return prepare_data(table, sample_weight, self.table_options(), spec, fewest_rows)

    def guessed_columns(self) -> dict[int, Column]:
        """Find the fitted columns, by position, whose few levels were only guessed from their numbers."""
        schema = self.model_.schema
        return {} if schema.only_measurements else guessed_columns(schema.shown, self.family)

    def _values(self, X: TableLike) -> np.ndarray:
        """Read rows to ask the model about."""
        check_is_fitted(self)
        schema = self.model_.schema
        table = self._checked_table(X, schema.only_measurements, reset=False)
        guessed = self.guessed_columns()
        return schema.read(at_nearest_levels(table, guessed) if guessed else table)

    def _query_backend(self) -> Backend:
        """One pass over some rows never repays compiling, so "auto" is NumPy."""
        return choose_backend(self.backend)
