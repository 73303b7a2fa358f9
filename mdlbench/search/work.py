"""What a fit costs. Work is counted in multiplications, and not in seconds, so that a seed decides the result."""

import numpy as np

from mdlbench.data.data import Data

WORK_A_CALL = 1.5e7  # as long as the interpreter takes for one iteration of a batch, however small
_WORK_A_RESPONSIBILITY = 60  # and twice that with tails
_WORK_AN_INCOMPLETE_ROW = 30  # for each entry of a full covariance
_WORK_A_PRIOR = 30  # times the cube of a full covariance's columns
_ROWS_EXAMINED = 8192


def work_a_cell_and_row(data: Data, tails: bool) -> float:
    """Of one iteration."""
    schema, (numbers,) = data.schema, data.numbers
    incomplete_share = np.isnan(numbers[:: len(numbers) // _ROWS_EXAMINED + 1]).any(1).mean()
    solves = _WORK_AN_INCOMPLETE_ROW * schema.family.coupled**2 + schema.factors**2 * schema.continuous
    return float(schema.family.dimension + _WORK_A_RESPONSIBILITY * (1 + tails) + incomplete_share * solves)


def work_a_cell(data: Data, tails: bool) -> float:
    """Of one iteration on all these rows, with the conjugate link."""
    return data.rows * work_a_cell_and_row(data, tails) + _WORK_A_PRIOR * data.schema.family.coupled**3
