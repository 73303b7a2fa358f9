"""From a user's table to the `Data` of a fit, refusing what cannot be fitted or would not fit in memory."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.data.checks import renumbering
from mdlbench.data.columns import are_measurements, as_table
from mdlbench.data.data import Data
from mdlbench.data.options import TableOptions
from mdlbench.data.schema import Schema
from mdlbench.data.weights import as_counts
from mdlbench.engine.shapes import check_rows
from mdlbench.engine.spec import Spec
from mdlbench.engine.start import PROBED_COLUMNS
from mdlbench.errors import MemoryLimitError
from mdlbench.limits import memory_limit

# Measured: how many copies a fit holds of each thing.
_COPIES_OF_A_CELL = 16  # old, new, factored, inverted, summed
_COPIES_OF_RESPONSIBILITIES = 4  # those of the rows that it starts from
_COPIES_OF_LINKS = 8
_START_ROWS = 8192
_START_ROWS_A_CELL = 32


def prepare_data(
    table: Any, sample_weight: ArrayLike | None, options: TableOptions, spec: Spec, fewest_rows: int | None = None
) -> tuple[Data, np.ndarray]:
    """Return the rows that have any weight, and a flag for each row of the table that says whether it is among them.

    The spec says how large the fit will be. By default each cell of its first layer needs a row.
    """
    table = as_table(table, are_measurements(table, options.family))
    weights = as_counts(sample_weight, len(table))
    is_kept = np.ones(len(table), bool) if weights is None else weights > 0
    if weights is not None and not is_kept.all():
        table, weights = table[is_kept], weights[is_kept]
    check_rows(len(table) if weights is None else max(len(table), weights.sum()), fewest_rows or spec.layers[0])
    with renumbering(lambda row: np.flatnonzero(is_kept)[row]):  # so that an error counts the rows of weight 0 too
        schema = options.schema_of(table)
        check_memory(spec, schema, len(table))
        numbers = schema.encode(table)
    return Data.of(schema, numbers[None], weights, options.standardize, spec.dtype), is_kept


def check_memory(spec: Spec, schema: Schema, rows: int) -> None:
    """Refuse a fit whose estimated memory is more than this process may have."""
    family, widths = schema.family, spec.layers
    # Varied restarts count as one, since they are only made where all of them fit in a small, fixed room.
    starts = (spec.restarts.count or 1) + (PROBED_COLUMNS if spec.restarts.probes_columns else 0)
    starting_rows = min(rows, max(_START_ROWS, _START_ROWS_A_CELL * widths[0]))
    levels = sum(len(column.levels) for column in schema.columns)
    of_cells = _COPIES_OF_A_CELL * sum(widths) * family.dimension
    of_responsibilities = _COPIES_OF_RESPONSIBILITIES * starting_rows * widths[0]
    of_links = _COPIES_OF_LINKS * sum(map(math.prod, pairwise(widths)))
    numbers_by_mend = {
        'use covariance_type="diag", or fewer columns or cells': starts * of_cells,
        "use fewer cells or restarts": starts * (of_responsibilities + of_links),
        "leave out the columns with most categories": 4 * starting_rows * levels,
        'fit a sample of the rows, or use dtype="float32"': 2 * rows * family.width,
    }
    needed = sum(numbers_by_mend.values()) * np.dtype(spec.dtype).itemsize
    limit, whose = memory_limit()
    if needed > limit:
        raise MemoryLimitError(
            f"Fitting {sum(widths)} cells ({schema.covariance_type} covariances) to {rows:,} rows of {family.width:,} "
            f"columns needs about {needed / 1e9:,.1f} GB of memory, and the limit is {whose} "
            f"{limit / 1e9:,.1f} GB: {max(numbers_by_mend, key=numbers_by_mend.__getitem__)}."
        )
