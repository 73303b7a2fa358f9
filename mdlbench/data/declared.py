"""What a user declares about Gaussian columns: their bounds, and a spike at zero."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from mdlbench.errors import InputError
from mdlbench.families import BERNOULLI, FAMILIES, GAUSSIAN
from mdlbench.families.base.bounds import Bounds
from mdlbench.families.base.column import Column


def _position(argument: str, key: object, columns: list[Column]) -> int:
    names = [column.name for column in columns]
    if key not in names and key not in range(len(names)):
        raise InputError(f"{argument} names {key!r}, but the columns are {names}.")
    column = columns[position := names.index(key) if key in names else range(len(names)).index(key)]  # type: ignore[arg-type]
    if column.kind != GAUSSIAN:
        raise InputError(f"{argument} is for Gaussian columns, and {column.name!r} is {column.kind}.")
    return position


def _ends(name: str | int, pair: object) -> tuple[float | None, float | None]:
    ends = list(pair) if isinstance(pair, Collection) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low, high = -np.inf if ends[0] is None else float(ends[0]), np.inf if ends[1] is None else float(ends[1])
        if low < high:
            return (low if low > -np.inf else None), (high if high < np.inf else None)
    raise InputError(f"The bounds of column {name!r} must be (low, high), with None for an open end; got {pair!r}.")


def _spike_positions(columns: list[Column], zero_inflated: object) -> list[int]:
    if zero_inflated is None:
        return []
    if not isinstance(zero_inflated, Collection) or isinstance(zero_inflated, str):
        raise InputError(f"zero_inflated must be a list of column names or positions; got {zero_inflated!r}.")
    return sorted({_position("zero_inflated", key, columns) for key in zero_inflated})


def _ends_by_position(columns: list[Column], bounds: object) -> dict[int, tuple[float | None, float | None]]:
    if bounds is None:
        return {}
    if not isinstance(bounds, Mapping):  # one pair for all
        bounds = {column.name: bounds for column in columns if column.kind == GAUSSIAN}
    return {_position("bounds", key, columns): _ends(key, pair) for key, pair in bounds.items()}


def declared_columns(
    columns: tuple[Column, ...], table: np.ndarray | pd.DataFrame, bounds: object, zero_inflated: object
) -> tuple[Column, ...]:
    """Give the columns their bounds. After them comes a hidden Bernoulli column that marks each spike's zeros."""
    if bounds is None and zero_inflated is None:
        return columns
    declared, frame = list(columns), pd.DataFrame(table)
    spikes = _spike_positions(declared, zero_inflated)
    all_ends = _ends_by_position(declared, bounds)
    for position in {*spikes, *all_ends}:
        column, has_spike = declared[position], position in spikes
        values = FAMILIES[GAUSSIAN].encode(column, frame.iloc[:, position])
        values = values[np.isfinite(values)]
        if has_spike:
            values = values[values != 0]
        if not len(values):
            lack = "no value but 0" if has_spike else "no observed value"
            raise InputError(f"Column {column.name!r} has {lack}. Leave it out.")
        low, high = all_ends.get(position, (None, None))
        if low is None and high is None:
            continue
        column_bounds = Bounds.around(low, high, values)
        if has_spike and column_bounds.outside(np.zeros(1)):
            raise InputError(f"Column {column.name!r} is zero_inflated, so its bounds must include 0.")
        declared[position] = replace(column, bounds=column_bounds)
    marks = (Column(f"{declared[position].name} is 0", BERNOULLI, (False, True), marks=position) for position in spikes)
    return (*declared, *marks)
