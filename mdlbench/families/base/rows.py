"""Rows as the arithmetic sees them.

Values are `(fits, columns, rows)`, and responsibilities `(fits, cells, rows)`: with the long axis last, both
vectorise. Rows that all fits share have a leading axis of length 1.
"""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, matmul, namespace

# Scaled values are clipped here, so that a square stays finite even times a tight cell's precision.
FARTHEST = 1e130


class Rows(NamedTuple):
    values: Array
    """`(fits, columns, rows)`, with NaN for a missing value."""
    missing: Array | None = None
    """None if no value is missing. Otherwise `(fits, most missing, rows)`: the numbers of the coupled columns that
    each row lacks (see `Family.coupled`). Unused places hold the count of coupled columns."""

    def observed(self) -> Array:
        """`(fits, columns, rows)`: 1 where a value is observed, and 0 where it is missing."""
        return (~namespace(self.values).isnan(self.values)).astype(self.values.dtype)

    def sum_observed(self, terms: Array) -> Array:
        """For each row, sum `(fits, cells, columns)` terms over its observed columns: `(fits, cells, rows or 1)`."""
        return terms.sum(-1, keepdims=True) if self.missing is None else matmul(terms, self.observed())

    def missing_mass(self, responsibilities: Array) -> Array:
        """`(fits, cells, columns)`: each cell's responsibility for the rows that lack each column."""
        return matmul(responsibilities, (1 - self.observed()).mT)

    def zero_filled(self) -> Array:
        """The values, with 0 for the missing ones."""
        xp = namespace(self.values)
        return self.values if self.missing is None else xp.where(xp.isnan(self.values), 0, self.values)


def fill_empty(responsibilities: Array) -> Array:
    """Give a cell that has no children all of them, so that it starts as their average."""
    has_children = responsibilities.sum(-1, keepdims=True) > 0
    return namespace(responsibilities).where(has_children, responsibilities, responsibilities.sum(-2, keepdims=True))


def blur_floor(array: Array) -> float:
    """The share of blur that is kept even at `blur=0`, so that a collapsed cell stays inside its family."""
    return 1e-12 if array.dtype == np.float64 else 1e-6
