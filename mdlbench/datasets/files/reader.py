"""Read a user's table from a CSV, TSV, Parquet, xlsx or npy file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.datasets.files.cells import fold, tidy
from mdlbench.datasets.files.columns import DATES, EMPTY, IDENTIFIER, ROW_NAMES, RawColumn
from mdlbench.datasets.files.grids import Grid, read_grid
from mdlbench.datasets.files.options import option
from mdlbench.errors import InputError

NOT_CHOSEN = "not in dataset.columns"


@dataclass(frozen=True)
class Table:
    """A file's rows, in order. The frames and the labels share one RangeIndex."""

    frame: pd.DataFrame
    """The columns to model: numbers as float64, categories as objects, NaN where missing."""
    labels: pd.Series | None
    """The label column, as text."""
    left_out: dict[str, str]
    """The reason for each column that is neither in `frame` nor the label."""
    identifiers: pd.DataFrame
    """The left-out identifiers and row names, as text."""


def read_table(
    path: str | Path,
    *,
    columns: Iterable[str] | None = None,
    label: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    header: int | None = None,
    categorical: Iterable[str] = (),
    numeric: Iterable[str] = (),
) -> Table:
    """Read a table, or raise an `InputError` that names the fault and its mend.

    Parameters
    ----------
    path : str or Path
        A text, Parquet, xlsx or npy file.
    columns : list of str, optional
        The columns to use, in this order.
    label : str, optional
        A column of known classes, kept apart.
    sep, decimal, encoding, sheet : str, optional
        As in docs/files.md.
    header : int, optional
        The row of names, counted from 1, or 0 if there is none.
    categorical, numeric : list of str
        Columns to read as such, whatever they hold.

    Returns
    -------
    Table
        Its `frame` has shape (n_rows, n_columns).

    Examples
    --------
    >>> _ = Path("my.csv").write_text("age;town\\n31;Bern\\n48;Bern\\n")
    >>> read_table("my.csv").frame["age"].tolist()
    [31.0, 48.0]
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is {option('decimal', ',')} or {option('decimal', '.')}.")
    if header is not None and (type(header) is not int or header < 0):
        raise InputError(f"dataset.header is the number of the row of names, or 0 for none, not {header!r}.")
    chosen = None if columns is None else _names(columns)
    label = None if label is None else str(label)
    try:
        grid = read_grid(
            Path(path).expanduser(),
            sep=sep,
            decimal=decimal,
            encoding=encoding,
            sheet=None if sheet is None else str(sheet),
            header=header,
            expected=chosen or (),
        )
        return _interpret(grid, decimal, chosen, label, _names(categorical), _names(numeric))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _names(names: Iterable[str]) -> list[str]:
    # The command line gives a lone name as a string, and a name such as 2024 as a number.
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


def _interpret(
    grid: Grid,
    decimal: str | None,
    chosen: list[str] | None,
    label: str | None,
    categorical: list[str],
    numeric: list[str],
) -> Table:
    places = _locate(grid.names, [*(chosen or ()), *categorical, *numeric, *([label] if label else ())])
    as_text, as_numbers = ({places[name] for name in names} for names in (categorical, numeric))
    named = set(places.values())
    label_place = places[label] if label else None
    if both := as_text & as_numbers:
        raise InputError(f"Column {grid.names[min(both)]!r} cannot be both categorical and numeric.")
    if chosen is None:
        _locate(grid.names, [name for name, count in Counter(grid.names).items() if count > 1])
        candidates = {place: name for place, name in enumerate(grid.names) if place != label_place}
    else:
        candidates = {places[name]: name for name in chosen}
        if len(candidates) < len(chosen):
            raise InputError("dataset.columns names a column twice.")
        if label_place in candidates:
            raise InputError(f"Column {label!r} is the label, so take it out of dataset.columns.")

    def column_at(place: int) -> RawColumn:
        return RawColumn(grid.names[place], grid.columns[place], grid.row_numbers, decimal)

    used: dict[str, np.ndarray] = {}
    left_out: dict[str, str] = {}
    identifiers: dict[str, np.ndarray] = {}
    for place in [*candidates, *sorted(set(range(len(grid.names))) - {*candidates, label_place})]:
        column = column_at(place)
        reason = None if place in as_text or place in as_numbers else column.reason_to_leave_out()
        if place in named and reason == DATES and not column.holds_numbers:
            raise InputError(
                f"Column {column.name!r} holds dates. Convert them to numbers, or pass "
                f"{option('categorical', [column.name])} to use each as a category."
            )
        if place not in candidates or reason == EMPTY or (reason and place not in named):
            left_out[column.name] = reason or NOT_CHOSEN
            if reason in (IDENTIFIER, ROW_NAMES):
                identifiers[column.name] = column.text.fill_null("").to_numpy(zero_copy_only=False)
        elif place in as_text:
            used[candidates[place]] = column.categories()
        elif place in as_numbers or column.holds_numbers:
            used[candidates[place]] = column.numbers()
        else:
            used[candidates[place]] = column.checked_categories()
    if not used:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in list(left_out.items())[:10])
        raise InputError(
            f"No column is left to model. Left out: {reasons or 'the label'}. Name the ones to use in "
            f"dataset.columns, or set the separator, as in {option('sep', ';')}."
        )

    labels = None
    if label_place is not None:
        column = column_at(label_place)
        values = column.categories() if label_place in as_text else column.checked_categories()
        labels = pd.Series(values, name=label, dtype=object)
    index = pd.RangeIndex(len(grid.row_numbers))
    return Table(_frame(used, index), labels, left_out, _frame(identifiers, index))


def _frame(columns: dict[str, np.ndarray], index: pd.RangeIndex) -> pd.DataFrame:
    # Without a stated dtype, pandas 3 would turn the object arrays into its own string type.
    return pd.DataFrame({name: pd.Series(v, index, v.dtype) for name, v in columns.items()}, index)


def _locate(names: list[str], wanted: list[str]) -> dict[str, int]:
    """Find each wanted column. An exact match wins over one in another letter case."""
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        alike.setdefault(fold(name), []).append(place)
    places = {}
    for name in wanted:
        found = alike.get(fold(name), [])
        found = [place for place in found if names[place] == tidy(name)] or found
        if not found:
            near = [names[alike[key][0]] for key in get_close_matches(fold(name), alike)]
            listing = ", ".join(map(repr, near or names[:20]))
            hint = f"Did you mean {listing}?" if near else f"The columns begin {listing}."
            raise InputError(f"There is no column {name!r}. {hint}")
        if len(found) > 1:
            raise InputError(
                f"Columns {found[0] + 1} and {found[1] + 1} are both named {name!r}. Rename one, or "
                "set the row of names with dataset.header=N (0 if the file has none)."
            )
        places[name] = found[0]
    return places
