"""A table as LaTeX floats that each fit a page at a size that can be read."""

import math
from itertools import product

import numpy as np
import pandas as pd

from mdlbench.report import latex, tables

_MOST_ROWS = 40
_MOST_CHARACTERS = 145  # across a float: about the line of all_tables.tex
_GAP = 2  # characters between two columns
_BOLD_STRETCH = 1.3
_NAMING_COLUMNS = 2
_HYPHEN_OF_A_NUMBER = r"^-(?=[\d.]+( ±| †| ‡|$))"


def _blocks(positions: np.ndarray, count: float) -> list[np.ndarray]:
    return np.array_split(positions, min(math.ceil(count), len(positions)))


def floats(title: str, name: str, caption: str, table: pd.DataFrame, bold: pd.DataFrame | None = None) -> list[str]:
    """A long or wide table continues in further floats, which repeat its first two columns."""
    widths = np.array([latex.width(header, cells) + _GAP for header, cells in table.items()])
    if bold is not None:
        widths = np.where(bold.any(), _BOLD_STRETCH * widths, widths)
    room = max(_MOST_CHARACTERS - widths[:_NAMING_COLUMNS].sum(), _MOST_CHARACTERS / 2)
    row_blocks = _blocks(np.arange(len(table)), len(table) / _MOST_ROWS)
    column_blocks = _blocks(np.arange(_NAMING_COLUMNS, table.shape[1]), widths[_NAMING_COLUMNS:].sum() / room)
    found: list[str] = []
    for rows, columns in product(row_blocks, column_blocks):
        block = rows, [*range(_NAMING_COLUMNS), *columns]
        cells = table.iloc[block].replace(_HYPHEN_OF_A_NUMBER, "−", regex=True)
        body = latex.tabular(cells, tables.text_columns(cells), None if bold is None else bold.iloc[block])
        if found:
            found.append(latex.captioned(body, f"{title}, continued.", f"{name}-{len(found) + 1}"))
        else:
            found.append(latex.captioned(body, caption, name))
    return found
