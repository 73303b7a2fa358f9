"""Refusing settings, weights and sizes that cannot be fitted, each with its cause and its mend."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from math import prod

import numpy as np

from mdlbench.errors import InputError, MemoryLimitError, RowError
from mdlbench.geometry.observer import FARTHEST
from mdlbench.limits import memory_limit
from mdlbench.tables.schema import Schema

# Measured: how many copies a fit holds of a cell's parameters (old, new, factored, inverted, summed), of a
# starting row's links, and of the links between layers.
_COPIES_OF_A_CELL, _COPIES_OF_ROW_LINKS, _COPIES_OF_CELL_LINKS = 16, 4, 8
_START_ROWS, _START_ROWS_A_CELL = 8192, 32


@contextmanager
def renumbering(place: Callable[[int], int]) -> Iterator[None]:
    """A fault in a row of some part of a table names that row's `place` in the whole."""
    try:
        yield
    except RowError as error:
        raise RowError(int(place(error.args[0])), error.args[1]) from None


def check_values(schema: Schema, lowest: np.ndarray, highest: np.ndarray, scale: np.ndarray, dtype: str) -> None:
    """Each column, given by its extremes, needs an observed value and squares that stay finite."""
    farthest = FARTHEST if dtype == "float64" else 1e15
    for place in map(tuple, np.argwhere(~((highest - lowest) / scale < farthest))):
        name = schema.name_at(place[-1])
        if np.isnan(lowest[place]):
            raise InputError(f"Column {name!r} has no observed value. Leave it out.")
        raise InputError(
            f"Column {name!r} runs from {lowest[place]:g} to {highest[place]:g}, too far for {dtype} to "
            "square. Remove the extreme rows, or take logarithms."
        )


def check_memory(schema: Schema, rows: int, widths: tuple[int, ...], dtype: str, starts: int) -> None:
    """Refuse a fit whose estimated memory is more than this process may have. Its `starts` are made side by side."""
    family, levels = schema.observer.family, sum(len(column.levels) for column in schema.columns)
    cells, start_rows = sum(widths), min(rows, max(_START_ROWS, _START_ROWS_A_CELL * widths[0]))
    links = _COPIES_OF_ROW_LINKS * start_rows * widths[0] + _COPIES_OF_CELL_LINKS * sum(map(prod, pairwise(widths)))
    numbers = {
        'use covariance_type="diag", or fewer columns or cells': starts * _COPIES_OF_A_CELL * cells * family.dimension,
        "use fewer cells or restarts": starts * links,
        "leave out the columns with most categories": 4 * start_rows * levels,
        'fit a sample of the rows, or use dtype="float32"': 2 * rows * family.width,
    }
    needed, (limit, whose) = sum(numbers.values()) * np.dtype(dtype).itemsize, memory_limit()
    if needed > limit:
        raise MemoryLimitError(
            f"Fitting {cells} cells ({schema.covariance_type} covariances) to {rows:,} rows of {family.width:,} "
            f"columns needs about {needed / 1e9:,.1f} GB of memory, and the limit is {whose} "
            f"{limit / 1e9:,.1f} GB: {max(numbers, key=numbers.__getitem__)}."
        )
