"""Refusing rows that cannot be fitted, each with its cause and its mend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from mdlbench.data.schema import Schema
from mdlbench.errors import InputError, RowError
from mdlbench.families.base.rows import FARTHEST

_FARTHEST_IN_FLOAT32 = 1e15


@contextmanager
def renumbering(position: Callable[[int], int]) -> Iterator[None]:
    """Make an error in a row of some part of a table name that row's `position` in the whole."""
    try:
        yield
    except RowError as error:
        row, problem = error.args
        raise RowError(int(position(row)), problem) from None


def check_values(schema: Schema, lowest: np.ndarray, highest: np.ndarray, scale: np.ndarray, dtype: str) -> None:
    """Each column, given by its `(tables, columns)` extremes, needs an observed value and squares that stay finite."""
    farthest = FARTHEST if dtype == "float64" else _FARTHEST_IN_FLOAT32
    is_fine = (highest - lowest) / scale < farthest
    for table, place in np.argwhere(~is_fine):
        name, low, high = schema.name_at(place), lowest[table, place], highest[table, place]
        if np.isnan(low):
            raise InputError(f"Column {name!r} has no observed value. Leave it out.")
        raise InputError(
            f"Column {name!r} runs from {low:g} to {high:g}, too far for {dtype} to "
            "square. Remove the extreme rows, or take logarithms."
        )
