"""Which family each column of a table is."""

from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from mdlbench.errors import InputError
from mdlbench.families import FAMILIES, GAUSSIAN, ORDINAL
from mdlbench.families.base.column import Column, plain

BY_TYPE = "by_type"  # the `family` that takes all numbers as Gaussian, and the rest as "auto" does

# Whole numbers look ordinal if they span no more than this, and there are so many rows for each.
_LONGEST_SCALE = 10
_FIRST_ROWS = 100  # mostly settle what a column is not, which spares a pass over a long one
_ROWS_A_LEVEL = 5


def plain_table(table: Any) -> Any:
    """Masked values as NaN, and another library's data frame as one of pandas."""
    if np.ma.isMaskedArray(table):
        return np.where(
            np.ma.getmaskarray(table), np.nan, table.data.astype(float if table.dtype.kind in "biuf" else object)
        )
    return table.to_pandas() if hasattr(table, "to_pandas") and hasattr(table, "columns") else table


def as_frame(table: Any) -> pd.DataFrame:
    """A plain table as a data frame, which may share its memory."""
    if isinstance(table, pd.DataFrame):
        return table
    values = np.array(table, object) if isinstance(table, list) else table  # or NumPy turns numbers into text
    frame = pd.DataFrame(values := check_array(values, dtype=None, ensure_all_finite=False), copy=False)
    return frame.infer_objects() if values.dtype == object else frame


def only_numbers(table: Any) -> bool:
    return not isinstance(table, pd.DataFrame) or all(map(pd.api.types.is_numeric_dtype, table.dtypes))


def are_measurements(table: Any, family: str | Mapping) -> bool:
    """Whether `family` makes all of a table's columns Gaussian, as far as their types show."""
    if family != BY_TYPE:
        return family == GAUSSIAN
    table = plain_table(table)
    if isinstance(table, pd.DataFrame):
        return all(dtype.kind in "iuf" for dtype in table.dtypes)
    return issparse(table) or np.asarray(table).dtype.kind not in "OUS"


def as_table(table: Any, only_measurements: bool) -> np.ndarray | pd.DataFrame:
    """Return an array if all columns are Gaussian and hold numbers, which is the fast way; otherwise a data frame."""
    table = plain_table(table)
    if only_measurements and only_numbers(table):
        return check_array(table, dtype=[np.float64, np.float32], ensure_all_finite=False, input_name="X")
    frame = as_frame(table)
    if frame.empty:
        raise InputError(f"The table is empty: it has {frame.shape[0]} rows and {frame.shape[1]} columns.")
    return frame


def _has_two_values(values: pd.Series) -> bool:
    return values.head(_FIRST_ROWS).nunique() <= 2 and values.nunique() == 2


def infer_kind(name: str | int, values: pd.Series, numbers_are_gaussian: bool = False) -> str:
    content = pd.api.types.infer_dtype(values)
    if content.startswith(("date", "time", "period")):
        raise InputError(f"Column {name!r} holds dates or times. Turn it into a number, or leave it out.")
    if content.startswith("mixed") and not values.map(pd.api.types.is_hashable).all():
        raise TypeError(f"Each cell of the argument must be a string or a number, and one in column {name!r} is not.")
    declared = content == "categorical"
    # Mostly numbers: a stray word is then reported by `encode`, not made a category.
    has_numbers = values.dtype.kind in "iuf" or (
        not declared and pd.to_numeric(values.dropna(), errors="coerce").notna().mean() > 0.5
    )
    has_two_values = len(values.cat.categories) == 2 if declared else _has_two_values(values)
    if content == "boolean" or (has_two_values and not (has_numbers and numbers_are_gaussian)):
        return "bernoulli"
    return GAUSSIAN if has_numbers else "categorical"


def _describe(name: str | int, values: pd.Series, kind: str) -> Column:
    if kind not in (*FAMILIES, "auto", BY_TYPE):
        raise InputError(f"Unknown family {kind!r}. Choose from {', '.join(FAMILIES)}, auto and {BY_TYPE}.")
    if values.isna().all():
        raise InputError(f"Column {name!r} has no observed value. Leave it out.")
    kind = infer_kind(name, values, kind == BY_TYPE) if kind in ("auto", BY_TYPE) else kind
    return Column(name, kind, FAMILIES[kind].find_levels(name, values))


def _is_ordered(values: pd.Series) -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered and len(values.cat.categories) > 2


def _looks_ordinal(values: pd.Series) -> bool:
    """Ordered categories, or whole numbers on a short scale with several rows for each."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _is_ordered(values)
    if values.dtype.kind not in "iuf" or (values.head(_FIRST_ROWS) % 1 > 0).any():
        return False
    if not values.count() or float(values.max()) - values.min() > _LONGEST_SCALE:
        return False
    levels = values.dropna().unique()
    return bool(2 < len(levels) <= values.count() / _ROWS_A_LEVEL and (levels % 1 == 0).all())


def asked_families(names: Sequence, family: str | Mapping) -> list[str]:
    """`family` is one name for all columns, or a mapping from names (or else positions); the rest are "auto"."""
    if not isinstance(family, Mapping):
        return [family] * len(names)
    named = set(names)
    by_position = {key: kind for key, kind in family.items() if key not in named}
    if unknown := [key for key in by_position if key not in range(len(names))]:
        raise InputError(f"family names {unknown}, but the columns are {list(names)}.")
    return [family.get(name, by_position.get(position, "auto")) for position, name in enumerate(names)]


def asked_kinds(frame: pd.DataFrame, family: str | Mapping) -> list[tuple[Any, pd.Series, str]]:
    """Each column's name, values and asked family."""
    names = [plain(name) for name in frame.columns]
    kinds = asked_families(names, family)
    return [(name, frame.iloc[:, i], kind) for i, (name, kind) in enumerate(zip(names, kinds, strict=True))]


def ordinal_looking(frame: pd.DataFrame, family: str | Mapping) -> list:
    """The names of such columns, among those whose family is left to "auto"."""
    return [name for name, values, kind in asked_kinds(frame, family) if kind == "auto" and _looks_ordinal(values)]


def with_ordinals(frame: pd.DataFrame, family: str | Mapping, guess: bool = True) -> dict:
    """Ordinal in place of "auto" for ordered categories and, with a `guess`, for numbers that look so."""
    is_ordinal = _looks_ordinal if guess else _is_ordered
    asked = asked_kinds(frame, family)
    return {name: ORDINAL if kind == "auto" and is_ordinal(values) else kind for name, values, kind in asked}


def describe_columns(frame: pd.DataFrame, family: str | Mapping) -> tuple[Column, ...]:
    return tuple(starmap(_describe, asked_kinds(frame, family)))
