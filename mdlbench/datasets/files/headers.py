"""Find the column names, and the first row of data, among the first rows of a sheet or text file."""

import logging
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.datasets.files.cells import MISSING, MISSING_NUMBER, fold, looks_like_number
from mdlbench.datasets.files.options import Reading, option
from mdlbench.errors import InputError

_log = logging.getLogger(__name__)


class Row(NamedTuple):
    number: int  # Counted from 1, as an editor or a spreadsheet shows it.
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def has_number(self) -> bool:
        return any(map(looks_like_number, self.cells))


def find_header(head: list[Row], reading: Reading) -> tuple[Row | None, int]:
    """From the first rows that are not blank: the row of names, if any, and the number of the first row of data."""
    if reading.header == 0:
        return None, 1
    wanted, gaps = set(map(fold, reading.expected)), {*MISSING, *MISSING_NUMBER, *reading.missing}
    naming = [i for i, row in enumerate(head) if wanted and wanted <= set(map(fold, row.cells))]
    if reading.header is None:
        # A title can repeat one name, but hardly two.
        at = naming[0] if naming and len(wanted) > 1 else _count_titles(head, gaps)
        if at:
            _log.info("Skipped the lines above row %d as titles; dataset.header=N sets the names.", head[at].number)
    elif (at := next((i for i, row in enumerate(head) if row.number == reading.header), -1)) < 0:
        raise InputError(f"{option('header', reading.header)} points at a row that is blank or past the end.")
    top, *below = head[at:]
    extra = below[: max((i + 1 for i, row in enumerate(below[:2]) if _describes_columns(top, row)), default=0)]
    if below and not "".join(below[0].cells).strip("-="):
        extra = below[:1]
    if not (reading.header or at in naming or _holds_names(top, below[len(extra) :], gaps)):
        return None, top.number
    for row in extra:
        _log.info("Skipped row %d, which belongs to the names: %.60s", row.number, ", ".join(row.cells))
    return top, [top, *extra][-1].number + 1


def _describes_columns(top: Row, row: Row) -> bool:
    """The further rows of names that Qualtrics and SurveyMonkey write."""
    return (
        any(cell.startswith('{"ImportId"') for cell in row.cells)
        or ("ResponseId", "Response ID") in zip(top.cells, row.cells, strict=False)
        or (not row.cells[0] and "respondent" in top.cells[0].lower() and any("Response" in c for c in row.cells))
    )


def _count_titles(head: list[Row], gaps: set[str]) -> int:
    """Count the rows above the table: they fill fewer cells than its rows do."""

    def has_word(row: Row) -> bool:
        return not all(cell in gaps or looks_like_number(cell) for cell in row.cells)

    full = int(np.quantile([row.filled for row in head], 0.75, method="higher"))
    for position, (row, below) in enumerate(pairwise(head)):
        filled, touches = row.filled, below.number == row.number + 1
        gappy_data = filled > max(2, full / 2) and row.has_number and below.has_number
        # R and pandas give the row names an empty name, or none at all.
        lacks_first_name = not row.cells[0] or (touches and len(row.cells) == len(below.cells) - 1)
        if (
            filled >= full
            or not has_word(row)
            or _describes_columns(row, below)
            or (filled == full - 1 and lacks_first_name and (filled > 1 or below.has_number))
            or (filled > 1 and touches and below.has_number and below.filled >= full)
            or (len(row.cells) == len(below.cells) and touches and (not has_word(below) or gappy_data))
        ):
            return position
    return len(head) - 1


def _holds_names(top: Row, below: list[Row], gaps: set[str]) -> bool:
    """Tell names from a first row of data, and refuse a row that could be either."""
    columns = [
        (cell, [row.cells[i] for row in below if i < len(row.cells) and row.cells[i] not in gaps])
        for i, cell in enumerate(top.cells)
        if cell not in gaps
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
    # Numbers that are names, such as wavelengths, come in order, and a name is no value of its own column.
    steps = set(np.sign(np.diff(pd.to_numeric(numbers, errors="coerce"))))
    if words and not are_years and (steps >= {-1, 1} or any(cell in under for cell, under in words)):
        return False
    raise InputError(
        f"Row {top.number} ({', '.join(top.cells[:6])}) could be column names or data. "
        f"Pass {option('header', top.number)} if it is names, or {option('header', 0)} if the file has none."
    )
