"""Rows with what is known about them, and the reproducible split of each repeat."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mdlbench.errors import InputError


@dataclass(frozen=True)
class Sample:
    values: np.ndarray | pd.DataFrame
    """Float64 rows, or a data frame if some columns are not Gaussian."""
    names: tuple[str, ...]
    labels: np.ndarray | None = None
    """A class number for each row, −1 where it is unknown."""
    groups: np.ndarray | None = None
    """Coarser classes, to compare with layer 2."""
    true_log_density: Callable[[np.ndarray], np.ndarray] | None = None
    families: dict[str, str] | None = None
    """Each column's family, unless all are Gaussian."""
    left_out: dict[str, str] = field(default_factory=dict)
    carried: pd.DataFrame | None = None
    """Columns that are not modelled but identify rows in the output."""

    def rows(self, index: np.ndarray) -> Any:
        return self.values.iloc[index] if isinstance(self.values, pd.DataFrame) else self.values.take(index, 0)


class Split(NamedTuple):
    sample: Sample
    train: np.ndarray
    test: np.ndarray
    model_seed: int


def split(draw: Callable[[np.random.Generator], Sample], n_train: int, seed: int, repeat: int) -> Split:
    """Repeat r of a seed, which depends on nothing else. Smaller training sets are subsets of larger ones."""
    random = np.random.default_rng([seed, repeat])
    model_seed = int(random.integers(2**31))
    sample = draw(random)
    order = random.permutation(len(sample.values))
    return Split(sample, order[:n_train], order[n_train:], model_seed)


def training_rows(train_size: Any, rows: int) -> int:
    """A share of the rows, rounded down, or a count."""
    if isinstance(train_size, Integral) and not isinstance(train_size, bool):
        count = int(train_size)
    elif isinstance(train_size, Real) and 0 < float(train_size) < 1:
        count = math.floor(round(float(train_size) * rows, 9))  # or 0.29 × 100 would give 28
    else:
        raise InputError(f"train_size must be a share between 0 and 1, or a row count; got {train_size!r}.")
    if not 2 <= count < rows:
        raise InputError(
            f"train_size={train_size} gives {count} training rows out of {rows}. "
            "At least 2 must train, and at least 1 must be left to test."
        )
    return count
