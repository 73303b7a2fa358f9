"""Read a user's table: which of its columns are modelled, and which are labels, weights or left out."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.datasets.files.cells import fold, tidy, to_text
from mdlbench.datasets.files.codes import Suspects
from mdlbench.datasets.files.columns import DATES, EMPTY, IDENTIFIER, ROW_NAMES, RawColumn
from mdlbench.datasets.files.declarations import NOMINAL, ORDINAL, Declaration
from mdlbench.datasets.files.formats import read_grid
from mdlbench.datasets.files.grids import Grid
from mdlbench.datasets.files.options import Reading, option
from mdlbench.errors import InputError

NOT_CHOSEN = "not in dataset.columns"


@dataclass(frozen=True)
class Table:
    """A file's rows, in order. The frames and the labels share one RangeIndex."""

    frame: pd.DataFrame
    """The columns to model: numbers as float64, categories as objects or, if the file orders them, as an ordered
    `Categorical`. NaN is missing."""
    labels: pd.Series | None
    """The label column, as text."""
    left_out: dict[str, str]
    """The reason for each column that is neither in `frame` nor the label."""
    identifiers: pd.DataFrame
    """The left-out identifiers and row names, as text."""
    weights: pd.Series | None = None
    row_numbers: np.ndarray | None = None
    """Where each row is in the file, counted from 1."""
    groups: pd.Series | None = None
    """The column that says which rows belong together, as text."""


class Request(NamedTuple):
    """The caller's options, checked."""

    reading: Reading
    roles: dict[str, list[str]]  # the columns that are named for each
    codes: dict[str, list[str]]  # of missing values, by column
    has_no_codes: bool  # whether the caller says that no number marks a gap


@dataclass
class Decisions:
    """What the pieces of a table so far have made of its columns, by place. An empty one is still open."""

    numbers: set[int] = field(default_factory=set)
    spellings: dict[int, dict[str, str]] = field(default_factory=dict)  # of the columns of text
    reasons: dict[int, str] = field(default_factory=dict)  # of those left out
    suspects: Suspects = field(default_factory=Suspects)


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
    missing: Iterable[str | float] | Mapping | None = None,
    weight: str | None = None,
    skip: Iterable[int] | None = None,
    group: str | None = None,
) -> Table:
    """Read a table, or raise an `InputError` that names the fault and its mend.

    Parameters
    ----------
    path : str or Path
        docs/files.md lists the formats.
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
    missing : list, or dict of lists by column name, optional
        Numbers, texts or value labels that stand for a missing value. An empty list says that −999 and its like are
        measurements.
    weight : str, optional
        A column that says how many times each row counts.
    skip : list of int, optional
        Rows to leave out, counted from 1.
    group : str, optional
        A column whose equal values mark rows that a split must keep together.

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
    asked = request(
        columns, label, sep, decimal, encoding, sheet, header, categorical, numeric, missing, weight, skip, group
    )
    with naming(path):
        table = interpret(*read_grid(Path(path).expanduser(), asked.reading), asked, Decisions())
        if table.weights is not None and not table.weights.any():
            raise InputError(f"Every weight in column {table.weights.name!r} is 0.")
    return table


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Errors say which file they are about."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def request(
    columns: Iterable[str] | None,
    label: str | None,
    sep: str | None,
    decimal: str | None,
    encoding: str,
    sheet: str | None,
    header: int | None,
    categorical: Iterable[str],
    numeric: Iterable[str],
    missing: Iterable[str | float] | Mapping | None,
    weight: str | None,
    skip: Iterable[int] | None,
    group: str | None,
) -> Request:
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark is {option('decimal', ',')} or {option('decimal', '.')}.")
    if header is not None and (type(header) is not int or header < 0):
        raise InputError(f"dataset.header is the number of the row of names, or 0 for none, not {header!r}.")
    if not all(row.isdecimal() for row in _names(skip)):
        raise InputError(f"dataset.skip lists row numbers, as in {option('skip', [2, 3])}, not {skip!r}.")
    roles = {"label": label, "weight": weight, "group": group, "categorical": categorical, "numeric": numeric}
    names = {role: _names(own) for role, own in roles.items()} | ({} if columns is None else {"used": _names(columns)})
    by_column = missing if isinstance(missing, Mapping) else {}
    codes = {str(name): _names(own) for name, own in by_column.items()}
    sheet, rows = None if sheet is None else str(sheet), list(map(int, _names(skip)))
    expected, texts = names.get("used", []), names["label"] + names["group"] + names["categorical"]
    reading = Reading(sep, decimal, encoding, sheet, header, rows, expected, texts, [] if codes else _names(missing))
    return Request(reading, names, codes, missing is not None and not _names(missing))


def _names(names: object) -> list[str]:
    # The command line gives a lone name as a string, and a name such as 2024 as a number.
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(map(str, names))
    return [] if names is None else [str(names)]


def interpret(grid: Grid, index_levels: int, wanted: Request, decided: Decisions) -> Table:
    reading, roles, codes, has_no_codes = wanted
    names, index = grid.table.column_names, pd.RangeIndex(len(grid.table))
    named = _locate(names, [name for own in roles.values() for name in own])
    at = {role: {named[name]: name for name in own} for role, own in roles.items()}
    codes_at = {place: codes[name] for name, place in _locate(names, list(codes)).items()}
    apart, numeric = at["label"] | at["weight"] | at["group"], at["numeric"] | at["weight"]
    if both := at["categorical"].keys() & numeric:
        raise InputError(f"Column {names[min(both)]!r} cannot be both categorical and numeric.")
    if "used" not in at:
        _locate(names, [name for name, count in Counter(names).items() if count > 1])
    elif len(at["used"]) < len(roles["used"]):
        raise InputError("dataset.columns names a column twice.")
    elif both := at["used"].keys() & apart:
        role = next(role for role in ("label", "weight", "group") if min(both) in at[role])
        raise InputError(f"Column {names[min(both)]!r} is the {role}, so take it out of dataset.columns.")
    candidates, asked = at.get("used", dict(enumerate(names))) | apart, set(named.values())

    used, left_out, identifiers, faults, doubted, series = {}, {}, {}, [], {}, {}
    for place in [*candidates, *sorted(set(range(len(names))) - set(candidates))]:
        declared, as_text = grid.declared.get(names[place], Declaration()), place in at["categorical"]
        must_be_numbers, reason = place in numeric or place in decided.numbers, decided.reasons.get(place)
        content, missing = grid.table[place], declared.with_codes(codes_at.get(place, reading.missing))
        is_text = as_text or place in apart or place in decided.spellings
        labels = None if must_be_numbers else declared.labelled(content, missing, is_text)
        if labels is not None:
            content, missing, declared = labels, [], Declaration(NOMINAL)
        column = RawColumn(
            names[place], content, grid.row_numbers, reading.decimal, missing, must_be_numbers, declared.measure
        )
        is_ranked = declared.measure == ORDINAL and not (as_text or place in numeric)
        if not (is_text or column.numeric or reason):
            reason = ROW_NAMES if place < index_levels else column.reason_to_leave_out()
        if place in asked and reason == DATES and not column.holds_numbers:
            mend = f"Convert them to numbers, or pass {option('categorical', [column.name])} to use each as a category"
            raise InputError(f"Column {column.name!r} holds dates. {mend}.")
        try:
            if place not in candidates or reason == EMPTY or (reason and place not in asked):
                left_out[column.name] = reason or NOT_CHOSEN
                if reason != EMPTY:
                    decided.reasons[place] = left_out[column.name]
                if reason in (IDENTIFIER, ROW_NAMES):
                    identifiers[column.name] = to_text(column.content).fill_null("").to_numpy()
            elif place in at["weight"]:
                series["weight"] = pd.Series(column.weights(), name=candidates[place])
            elif not is_text and (column.numeric or column.holds_numbers):
                decided.numbers.add(place)
                numbers = column.numbers()
                used[candidates[place]] = (
                    declared.ranked(numbers, missing) if is_ranked and not declared.order else numbers
                )
                if not (has_no_codes or place in codes_at):
                    doubted[column.name] = numbers
            else:
                spellings = decided.spellings.setdefault(place, {})
                is_declared = as_text or declared.measure in (NOMINAL, ORDINAL)
                values = column.categories() if is_declared else column.checked_categories(spellings)
                for role in (role for role in ("label", "group") if place in at[role]):
                    series[role] = pd.Series(values, name=candidates[place], dtype=object)
                if place not in apart:
                    used[candidates[place]] = (
                        declared.ranked(values, missing) if is_ranked and declared.order else values
                    )
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(" ".join(faults[:2]))
    if not used:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in list(left_out.items())[:10])
        raise InputError(
            f"No column is left to model. Left out: {reasons or 'the label'}. Name the ones to use in "
            f"dataset.columns, or set the separator, as in {option('sep', ';')}."
        )
    decided.suspects.check(doubted, reading.missing)
    frame, carried = _frame(used, index), _frame(identifiers, index)
    return Table(
        frame, series.get("label"), left_out, carried, series.get("weight"), grid.row_numbers, series.get("group")
    )


def _frame(columns: Mapping[str, np.ndarray | pd.Categorical], index: pd.RangeIndex) -> pd.DataFrame:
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
