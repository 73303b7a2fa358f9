"""One column of a table: its name, its family, its levels, and any map of its values."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd

from mdlbench.arrays import Array
from mdlbench.errors import RowError
from mdlbench.families.base.bounds import Bounds
from mdlbench.families.base.warp import Warp


def plain(value: object) -> object:
    """Turn a NumPy scalar into Python's own."""
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Column:
    """The repr is part of a checkpoint's digest, so these fields keep their names and their order."""

    name: str | int
    kind: str  # the name of its family
    levels: tuple = ()  # the values of a column of categories, in the order of their codes
    warp: Warp | None = None  # of a Gaussian column, which is fitted as its warped values
    bounds: Bounds | None = None  # of a Gaussian column, whose map comes before the warp
    marks: int | None = None  # for a hidden column, the position of the column whose zeros it marks

    @property
    def holds_numbers(self) -> bool:
        """Whether it is a measurement or a count, or has levels that are all numbers."""
        return all(isinstance(level, Real) and not isinstance(level, bool) for level in self.levels)

    def forward(self, values: Array) -> Array:
        """Map values through the bounds and the warp."""
        unbounded = self.bounds.forward(values) if self.bounds else values
        return self.warp.forward(unbounded) if self.warp else unbounded

    def back(self, mapped: Array) -> Array:
        unbounded = self.warp.back(mapped) if self.warp else mapped
        return self.bounds.back(unbounded) if self.bounds else unbounded

    def log_slope(self, mapped: Array) -> Array:
        """The logarithm of the slope of `forward`, at the values that it maps to these."""
        log_slope = self.warp.log_slope(mapped) if self.warp else 0 * mapped
        if not self.bounds:
            return log_slope
        unbounded = self.warp.back(mapped) if self.warp else mapped
        return log_slope + self.bounds.log_slope(unbounded)

    def refuse(self, values: pd.Series, is_wrong: np.ndarray, problem: str) -> None:
        """Raise an error for the first wrong value that is not missing, if there is one."""
        is_wrong = is_wrong & values.notna().to_numpy()
        if is_wrong.any():
            row = int(np.argmax(is_wrong))
            raise RowError(row, f"column {self.name!r}: {plain(values.iloc[row])!r} is {problem}.")
