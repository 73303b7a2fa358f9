"""Which columns of a grid are modelled, and which are labels, weights or left out."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.datasets.files.cells import fold, tidy, to_text
from mdlbench.datasets.files.codes import Suspects
from mdlbench.datasets.files.columns import DATES, EMPTY, FREE_TEXT, IDENTIFIER, ROW_NAMES, RawColumn
from mdlbench.datasets.files.declarations import NOMINAL, Declaration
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
    outcomes: pd.DataFrame | None = None
    """The columns that are kept out of the fit, to be compared across its clusters. They are read as `frame` is."""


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


def _raw_column(grid: Grid, place: int, wanted: Request, missing: list[str], numeric: bool, as_text: bool) -> RawColumn:
    """With its value labels in place of its codes, where those stand for categories."""
    name, content = grid.table.field(place).name, grid.table[place]
    declared = grid.declared.get(name, Declaration())
    missing = declared.with_codes(missing)
    if not numeric and (labels := declared.labelled(content, missing, as_text)) is not None:
        content, missing, declared = labels, [], Declaration(NOMINAL)
    return RawColumn(name, content, grid.row_numbers, wanted.reading.decimal, missing, numeric, declared, wanted.codes)


def interpret(grid: Grid, index_levels: int, wanted: Request, decided: Decisions) -> Table:
    reading, roles, codes, has_no_codes = wanted
    names, index = grid.table.column_names, pd.RangeIndex(len(grid.table))
    named = locate(names, [name for own in roles.values() for name in own])
    at = {role: {named[name]: name for name in own} for role, own in roles.items()}
    codes_at = {place: codes[name] for name, place in locate(names, list(codes)).items()}
    apart, numeric = at["label"] | at["weight"] | at["group"], at["numeric"] | at["weight"]
    if both := at["categorical"].keys() & numeric:
        raise InputError(f"Column {names[min(both)]!r} cannot be both categorical and numeric.")
    if "used" not in at:
        locate(names, [name for name, count in Counter(names).items() if count > 1])
    elif len(at["used"]) < len(roles["used"]):
        raise InputError("dataset.columns names a column twice.")
    elif both := at["used"].keys() & apart:
        role = next(role for role in ("label", "weight", "group") if min(both) in at[role])
        raise InputError(f"Column {names[min(both)]!r} is the {role}, so take it out of dataset.columns.")
    candidates, asked = at.get("used", dict(enumerate(names))) | at["outcomes"] | apart, set(named.values())

    used, left_out, identifiers, faults, doubted, series = {}, {}, {}, [], {}, {}
    for place in [*candidates, *sorted(set(range(len(names))) - set(candidates))]:
        as_text, reason = place in at["categorical"], decided.reasons.get(place)
        is_text = as_text or place in apart or place in decided.spellings
        missing, must_be_numbers = codes_at.get(place, reading.missing), place in numeric or place in decided.numbers
        column = _raw_column(grid, place, wanted, missing, must_be_numbers, is_text)
        if not (is_text or column.numeric or reason):
            reason = ROW_NAMES if place < index_levels else column.reason_to_leave_out()
        if place in asked and reason == DATES and not column.holds_numbers:
            mend = f"Convert them to numbers, or pass {option('categorical', [column.name])} to use each as a category"
            raise InputError(f"Column {column.name!r} holds dates. {mend}.")
        if place in at["outcomes"] and reason in (IDENTIFIER, FREE_TEXT, ROW_NAMES) and not column.holds_numbers:
            raise InputError(f"Column {column.name!r} is no outcome to compare: most rows have a text of their own.")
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
                used[candidates[place]] = numbers if place in numeric else column.in_declared_order(numbers)
                if not (has_no_codes or place in codes_at):
                    doubted[column.name] = numbers
            else:
                spellings = decided.spellings.setdefault(place, {})
                values = column.categories() if as_text else column.checked_categories(spellings)
                for role in (role for role in ("label", "group") if place in at[role]):
                    series[role] = pd.Series(values, name=candidates[place], dtype=object)
                if place not in apart:
                    used[candidates[place]] = values if as_text else column.in_declared_order(values)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(" ".join(faults[:2]))
    outcomes = {}
    for place, name in at["outcomes"].items():  # which may have another role too, or be empty
        left_out.pop(names[place], None)
        own = [series[role] for role in series if place in at[role]]
        outcomes[name] = own[0].to_numpy() if own else used.pop(name, np.full(len(index), np.nan))
    if not used:
        reasons = ", ".join(f"{name!r} ({reason})" for name, reason in list(left_out.items())[:10])
        raise InputError(
            f"No column is left to model. Left out: {reasons or 'the label'}. Name the ones to use in "
            f"dataset.columns, or set the separator, as in {option('sep', ';')}."
        )
    decided.suspects.check(doubted, reading.missing, codes)
    frame, carried = _frame(used, index), _frame(identifiers, index)
    table = Table(frame, series.get("label"), left_out, carried, series.get("weight"), grid.row_numbers)
    return replace(table, groups=series.get("group"), outcomes=_frame(outcomes, index) if outcomes else None)


def _frame(columns: Mapping[str, np.ndarray | pd.Categorical], index: pd.RangeIndex) -> pd.DataFrame:
    # Without a stated dtype, pandas 3 would turn the object arrays into its own string type.
    return pd.DataFrame({name: pd.Series(v, index, v.dtype) for name, v in columns.items()}, index)


def locate(names: list[str], wanted: list[str]) -> dict[str, int]:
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
