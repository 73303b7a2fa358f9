"""Find the column names among the first rows of a sheet or text file."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mdlbench.datasets.files.cells import MISSING, fold, looks_like_number
from mdlbench.datasets.files.options import option
from mdlbench.errors import InputError


class Row(NamedTuple):
    number: int  # Counted from 1, as an editor or a spreadsheet shows it.
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_number(self) -> bool:
        return any(map(looks_like_number, self.cells))

    @property
    def has_word(self) -> bool:
        return not all(cell in MISSING or looks_like_number(cell) for cell in self.cells)


def find_header(head: list[Row], header: int | None, expected: Sequence[str]) -> tuple[Row | None, int]:
    """Return the row of names, if there is one, and the number of the first row that can hold data.

    `head` holds the first rows that are not blank, and `expected` the names that the caller asks for.
    """
    if header == 0:
        return None, 1
    if header is not None:
        if not (stated := [row for row in head if row.number == header]):
            raise InputError(f"{option('header', header)} points at a row that is blank or past the end.")
        return stated[0], header + 1
    wanted = set(map(fold, expected))
    # A title can repeat one name, but hardly two.
    for row in head if len(wanted) > 1 else ():
        if wanted <= set(map(fold, row.cells)):
            return row, row.number + 1
    top, *below = head[_count_titles(head) :]
    if (wanted and wanted <= set(map(fold, top.cells))) or _holds_names(top, below):
        return top, top.number + 1
    return None, top.number


def _count_titles(head: list[Row]) -> int:
    """Count the rows above the table: they fill fewer cells than its rows do."""
    full = int(np.quantile([len(row.filled) for row in head], 0.75, method="higher"))
    for position, (row, below) in enumerate(pairwise(head)):
        filled, touches = len(row.filled), below.number == row.number + 1
        # R and pandas give the row names an empty name, or none at all.
        lacks_first_name = not row.cells[0] or (touches and len(row.cells) == len(below.cells) - 1)
        if (
            filled >= full
            or not row.has_word
            or (filled == full - 1 and lacks_first_name and (filled > 1 or below.has_number))
            or (filled > 1 and touches and below.has_number and len(below.filled) >= full)
            or (len(row.cells) == len(below.cells) and touches and not below.has_word)
        ):
            return position
    return len(head) - 1


def _holds_names(top: Row, below: list[Row]) -> bool:
    """Tell names from a first row of data, and refuse a row that could be either."""
    columns = [
        (cell, [row.cells[i] for row in below if i < len(row.cells) and row.cells[i] not in MISSING])
        for i, cell in enumerate(top.cells)
        if cell not in MISSING
    ]
    words = [(cell, under) for cell, under in columns if not looks_like_number(cell)]
    if any(under and all(map(looks_like_number, under)) for _, under in words):
        return True
    recurs = sum(cell in under for cell, under in columns) * 2 > len(columns)
    numbers = [cell for cell in top.cells if looks_like_number(cell)]
    whole = [int(cell) for cell in numbers if cell.isdecimal()]
    counts_up = len(whole) == len(numbers) > 1 and all(b == a + 1 for a, b in pairwise(whole))
    if not words and (recurs or not counts_up):
        return False
    are_years = len(whole) == len(numbers) and all(1800 <= year <= 2100 for year in whole)
    if words and not recurs and are_years:  # Also a row with no numbers at all.
        return True
    raise InputError(
        f"Row {top.number} ({', '.join(top.filled[:6])}) could be column names or data. "
        f"Pass {option('header', top.number)} if it is names, or {option('header', 0)} if the file has none."
    )
