"""What a user declares about Gaussian columns: their bounds, and a spike at zero."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real

import numpy as np
import pandas as pd

from mdlbench.errors import InputError
from mdlbench.tables.bounds import Bounds
from mdlbench.tables.kinds import GAUSSIAN, KINDS, Column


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


def declared_columns(
    columns: tuple[Column, ...], table: np.ndarray | pd.DataFrame, bounds: object, zero_inflated: object
) -> tuple[Column, ...]:
    """The columns with their bounds, and after them a hidden Bernoulli column that marks each spike's zeros."""
    if bounds is None and zero_inflated is None:
        return columns
    if not isinstance(zero_inflated, Collection | None) or isinstance(zero_inflated, str):
        raise InputError(f"zero_inflated must be a list of column names or positions; got {zero_inflated!r}.")
    own, frame = list(columns), pd.DataFrame(table)
    spikes = sorted({_position("zero_inflated", key, own) for key in (() if zero_inflated is None else zero_inflated)})
    if not isinstance(bounds, Mapping):
        bounds = {column.name: bounds for column in own if column.kind == GAUSSIAN and bounds is not None}
    limits = {_position("bounds", key, own): _ends(key, pair) for key, pair in bounds.items()}
    for position in {*spikes, *limits}:
        column, ends = own[position], limits.get(position, (None, None))
        values = KINDS[GAUSSIAN].encode(column, frame.iloc[:, position])
        values = values[np.isfinite(values) & ((values != 0) | (position not in spikes))]
        if not len(values):
            lack = "no value but 0" if position in spikes else "no observed value"
            raise InputError(f"Column {column.name!r} has {lack}. Leave it out.")
        if ends != (None, None):
            own[position] = replace(column, bounds=(found := Bounds.around(*ends, values)))
            if position in spikes and found.outside(np.zeros(1)):
                raise InputError(f"Column {column.name!r} is zero_inflated, so its bounds must include 0.")
    return (*own, *(Column(f"{own[i].name} is 0", "bernoulli", (False, True), marks=i) for i in spikes))
