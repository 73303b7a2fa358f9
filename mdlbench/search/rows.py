"""Which rows a search tries its candidates on. `data/rounding.py` dequantises them, and `data/warps.py` warps them."""

import numpy as np

from mdlbench.data.data import Data

# Among a column's values, the extreme ones at each end are this share, but at least and at most so many.
_EXTREME_SHARE = 0.01
_FEWEST_EXTREMES = 3
_MOST_EXTREMES = 10
_MOST_WILD_SHARE = 0.05

_MOST_ROWS = 4096
_NUMBERS = 2**20


def affordable_rows(numbers_a_row: float, fewest: int) -> int:
    """How many rows candidates are tried on, if the arithmetic on one takes this many numbers."""
    return int(np.clip(_NUMBERS / numbers_a_row, fewest, _MOST_ROWS))


def wild_rows(data: Data) -> np.ndarray:
    """Flag the rows with one of a column's few extreme values that lies farther from the rest than those span."""
    (numbers,) = data.numbers
    wildness = np.zeros(data.rows)
    for column, column_numbers in zip(data.schema.by_place, numbers.T, strict=True):
        ordered = np.sort(column_numbers[~np.isnan(column_numbers)])
        extremes = min(
            int(np.clip(_EXTREME_SHARE * len(ordered), _FEWEST_EXTREMES, _MOST_EXTREMES)), len(ordered) // 10
        )
        low, high = ordered[extremes], ordered[-1 - extremes]
        if not column.levels and high > low:
            wildness = np.fmax(wildness, np.maximum(low - column_numbers, column_numbers - high) / (high - low))
    is_wild = wildness > 1
    most = max(int(_MOST_WILD_SHARE * data.rows), _FEWEST_EXTREMES)
    is_wild[np.argsort(-wildness)[most:]] = False
    return is_wild
