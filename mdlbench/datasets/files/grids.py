"""Which rows and columns of a sheet or a text file are the table."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mdlbench.datasets.files.cells import matches, tidy, to_numbers
from mdlbench.datasets.files.declarations import Declaration
from mdlbench.datasets.files.headers import Row, find_header
from mdlbench.datasets.files.options import Reading, option
from mdlbench.errors import InputError

HEAD_ROWS = 100
_log = logging.getLogger(__name__)


def check_skipped(absent: list[int]) -> None:
    if absent:
        raise InputError(f"dataset.skip names row {absent[0]}, but no row starts there.")


class NoRowsError(InputError):
    """A file without data, which is no fault among others."""


class Grid(NamedTuple):
    table: pa.Table  # columns of typed-in text, or of what a format declares: numbers, or text as a dictionary
    row_numbers: np.ndarray
    declared: Mapping[str, Declaration] = {}  # by column name

    def where(self, kept: np.ndarray) -> "Grid":
        return self if kept.all() else Grid(self.table.filter(kept), self.row_numbers[kept], self.declared)

    def without(self, skip: list[int]) -> "Grid":
        check_skipped([number for number in skip if number not in self.row_numbers])
        if skip:
            _log.info("Skipped the rows in %s.", option("skip", skip))
        return self.where(~np.isin(self.row_numbers, skip))


def table_of_rows(rows: Sequence[Sequence[str]]) -> pa.Table:
    return pa.table({str(i): pa.array(cells, pa.string()) for i, cells in enumerate(zip_longest(*rows))})


def find_table(sheet: Grid, reading: Reading) -> Grid:
    """Name the columns, and keep the rows of data. Only empty cells may be absent from a row's end, or surplus."""
    table, numbers, _ = sheet.without(reading.skip)
    table = pa.table([pc.utf8_trim_whitespace(column) for column in table.columns], table.column_names)
    sizes = np.array([pc.binary_length(column).fill_null(-1).to_numpy().clip(max=1) for column in table.columns], "i1")
    if not len(places := np.flatnonzero(kept := (sizes > 0).any(0))[: HEAD_ROWS + (reading.header or 0)]):
        raise NoRowsError("The file is empty.")
    rows = zip(numbers[places].tolist(), table[: places[-1] + 1].take(places).to_pylist(), strict=True)
    head = [Row(number, [tidy(cell) for cell in row.values() if cell is not None]) for number, row in rows]
    top, start = find_header(head, reading)
    kept &= numbers >= start
    (table, numbers, _), sizes = Grid(table, numbers).where(kept), sizes[:, kept]
    if not len(table):
        raise NoRowsError("The file has no rows of data.")
    lengths, reaches = (sizes >= 0).sum(0), len(sizes) - (sizes[::-1] > 0).argmax(0)
    names, reach, first = top.cells if top else [""] * lengths[0], reaches.max(), table[0]
    if (
        top
        and len(names) == 1
        and reach == 2
        and all(matches(table[i].drop_null(), r"^(-?\d*|NA)$").all() for i in (0, 1))
    ):
        raise InputError(
            f"Row {numbers[reaches.argmax()]} has two cells under one name. If it holds a decimal comma, "
            f"pass {option('decimal', ',')}; otherwise name both columns."
        )
    one_name_short = (lengths == len(names) + 1).all() and reach > len(names)
    if one_name_short and 1 < len(first) == len(first.unique()) and not matches(first, r"^-?\d*\.\d+$").any():
        names = ["", *names]  # R's write.table leaves the row names out of the header.
    needed = max((i + 1 for i, name in enumerate(names) if name), default=min(len(names), reach))
    if (ragged := (lengths < needed) | (reaches > len(names))).any():
        at, model = ragged.argmax(), top.number if top else numbers[0]
        raise InputError(
            f"Row {numbers[at]} has {lengths[at]} cells, but row {model} has {len(names)}. Mend the row or pass "
            f"{option('skip', [*reading.skip, int(numbers[at])])}, or set the separator (as in {option('sep', ';')} "
            "or dataset.sep=space) or the row of names (dataset.header=N)."
        )
    used = [i for i, name in enumerate(names) if name or (sizes[i] > 0).any()]
    names = [names[i] or ("rownames" if top and i == 0 else f"x{i}") for i in used]
    return Grid(table.select(used).rename_columns(names), numbers)


def without_totals(grid: Grid, decimal: str | None, earlier: Callable[[], Iterable[Grid]] = tuple) -> Grid:
    """Drop a last row that is called a total and does hold a sum of the rows above, some of which may be `earlier`."""
    last_row = (str(column[-1]) for column in grid.table.columns)
    if not any(re.fullmatch(r"(?i)(grand )?(totals?|sum|summe|gesamt):?", cell) for cell in last_row):
        return grid
    above, rows, sums = Grid(grid.table[:-1], grid.row_numbers[:-1]), 0, np.zeros(grid.table.num_columns)
    for table, _, _ in chain(earlier(), [above]):
        rows, sums = rows + len(table), sums + [np.nansum(to_numbers(column, decimal)[0]) for column in table.columns]
    totals = np.concatenate([to_numbers(column[-1:], decimal)[0] for column in grid.table.columns])
    if rows < 2 or not (np.isclose(totals, sums, rtol=1e-3) & (totals != 0)).any():
        return grid
    _log.info("Skipped row %d, which holds totals.", grid.row_numbers[-1])
    return above
