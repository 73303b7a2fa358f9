"""The rows on which a search tries its candidates: a table as it comes, without what would mislead the search."""

import numpy as np

from mdlbench.data.copies import as_evidence
from mdlbench.data.data import Data
from mdlbench.data.relations import dependent_columns, loosen_relations
from mdlbench.data.rounding import Spread, dequantize

# Among a column's values, the extreme ones at each end are this share, but at least and at most so many.
_EXTREME_SHARE = 0.01
_FEWEST_EXTREMES = 3
_MOST_EXTREMES = 10
_MOST_WILD_SHARE = 0.05

_MOST_ROWS = 4096
_NUMBERS = 2**20


def counted_rows(data: Data, wildness: float) -> Data:
    """Count copies as the evidence that they are, and set aside the rows with a value that is wilder than this."""
    evidence = as_evidence(data)
    data = evidence if evidence.rows > 1 else data  # a search needs a row to hold out
    is_wild = wild_rows(data, wildness)
    return data.take(~is_wild) if is_wild.any() else data


def without_ties(data: Data, spread: Spread, random: np.random.Generator) -> Data:
    """Spread out repeated values and exact relations between columns, on which cells would close."""
    dependent = dependent_columns(data.numbers[0, :, : data.schema.family.coupled])
    return loosen_relations(dequantize(data, spread, random), dependent, random)


def affordable_rows(numbers_a_row: float, fewest: int) -> int:
    """How many rows candidates are tried on, if the arithmetic on one takes this many numbers."""
    return int(np.clip(_NUMBERS / numbers_a_row, fewest, _MOST_ROWS))


def wild_rows(data: Data, most: float) -> np.ndarray:
    """Flag the rows with one of a column's few extreme values that lies beyond the rest by `most` times their span."""
    (numbers,) = data.numbers
    wildness = np.zeros(data.rows)
    for column, column_numbers in zip(data.schema.by_place, numbers.T, strict=True):
        ordered = np.sort(column_numbers)
        ordered = ordered[: ordered.searchsorted(np.nan)]
        extremes = min(
            int(np.clip(_EXTREME_SHARE * len(ordered), _FEWEST_EXTREMES, _MOST_EXTREMES)), len(ordered) // 10
        )
        low, high = ordered[extremes], ordered[-1 - extremes]
        if not column.levels and high > low and max(low - ordered[0], ordered[-1] - high) > most * (high - low):
            wildness = np.fmax(wildness, np.maximum(low - column_numbers, column_numbers - high) / (high - low))
    is_wild = wildness > most
    most_rows = max(int(_MOST_WILD_SHARE * data.rows), _FEWEST_EXTREMES)
    if is_wild.sum() > most_rows:
        is_wild[np.argsort(-wildness)[most_rows:]] = False
    return is_wild
