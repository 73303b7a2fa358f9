"""Exact linear relations between columns, such as a copy, a sum, or shares that add up to 1.

Across such a relation the rows have no spread, so every further cell would gain by being thinner there.
"""

from dataclasses import replace

import numpy as np

from mdlbench.data.data import Data

_ROWS_EXAMINED = 2048
# Both are standard deviations, as shares of the column's own. Less than the first is float32's rounding.
_EXACT = 1e-6
_NOISE = 0.01


def dependent_columns(numbers: np.ndarray) -> dict[int, float]:
    """Those of the `(rows, columns)` numbers that the columns before them determine, with their standard deviations."""
    rows = numbers[:: len(numbers) // _ROWS_EXAMINED + 1].astype(float)
    rows = rows[~np.isnan(rows).any(1)]
    if len(rows) <= numbers.shape[1] + 1:  # so few rows always lie in a plane
        return {}
    varying = np.flatnonzero(np.ptp(rows, axis=0))
    rows = rows[:, varying] - rows[:, varying].mean(0)
    lengths = np.hypot.reduce(rows, 0)
    residuals = np.abs(np.diagonal(np.linalg.qr(rows / lengths, mode="r")))
    return {int(varying[i]): lengths[i] / np.sqrt(len(rows)) for i in np.flatnonzero(residuals < _EXACT)}


def loosen_relations(data: Data, dependent: dict[int, float], random: np.random.Generator) -> Data:
    """Add a little noise to the dependent columns, so that all candidates see the same width across a relation."""
    if not dependent:
        return data
    numbers = data.numbers.astype(float)
    for place, deviation in dependent.items():
        numbers[0, :, place] += random.normal(0, _NOISE * deviation, data.rows)
    return replace(data, numbers=numbers)
