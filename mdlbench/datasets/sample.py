"""Rows with what is known about them, and the reproducible split of each repeat."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Self

import numpy as np
import pandas as pd

from mdlbench.errors import InputError
from mdlbench.network.backends import Backend
from mdlbench.network.density import NUMPY, Density

ALL_ROWS = "all"  # the `train_size` that leaves no rows to test, and judges the clusters instead


@dataclass(frozen=True)
class Sample:
    values: np.ndarray | pd.DataFrame
    """Float64 rows, or a data frame if some columns are not Gaussian."""
    names: tuple[str, ...]
    labels: np.ndarray | None = None
    """A class number for each row, −1 where it is unknown."""
    groups: np.ndarray | None = None
    """Coarser classes, to compare with layer 2."""
    truth: Density | None = None
    families: dict[str, str] | None = None
    """Each column's family, unless all are Gaussian."""
    left_out: dict[str, str] = field(default_factory=dict)
    carried: pd.DataFrame | None = None
    """Columns that are not modelled but identify rows in the output."""
    weights: np.ndarray | None = None
    """How many times each row counts."""
    ordinal_looking: tuple[str, ...] = ()
    """Columns that were left to "auto", and look ordinal but are not used so."""
    classes: tuple[str, ...] = ()
    """The names of the class numbers, if they have any."""

    @property
    def true_log_density(self) -> Callable[[np.ndarray], np.ndarray] | None:
        return (truth := self.truth) and (lambda rows: truth.log_density(np.asarray(rows)[None])[0])

    def rows(self, index: np.ndarray) -> np.ndarray | pd.DataFrame:
        return self.values.iloc[index] if isinstance(self.values, pd.DataFrame) else self.values.take(index, 0)

    def weighing(self, index: np.ndarray | slice = np.s_[:]) -> dict[str, np.ndarray]:
        """The keyword that gives these rows' weights to an estimator, if they have any."""
        return {} if self.weights is None else {"sample_weight": self.weights[index]}


class Repeats:
    """Some repeats of a seed, each of which depends on nothing else.

    A repeat puts its rows in a random order, of which the first so many train. So every model and training size can
    share what is drawn and worked out here, and smaller training sets are subsets of larger ones.
    """

    def __init__(self, draw: Callable[[np.random.Generator], Sample], seed: int, numbers: range) -> None:
        self.numbers, self.model_seeds, self.samples, self.orders = numbers, [], [], []
        for number in numbers:
            random = np.random.default_rng([seed, number])
            self.model_seeds.append(int(random.integers(2**31)))
            self.samples.append(sample := draw(random))
            self.orders.append(random.permutation(len(sample.values)))
        self._values: np.ndarray | None = None
        self._floors: np.ndarray | None = None

    def only(self, index: int) -> Self:
        one, own = copy(self), np.s_[index : index + 1]
        vars(one).update({name: None if each is None else each[own] for name, each in vars(self).items()})
        return one

    def ordered(self, name: str, rows: slice = np.s_[:]) -> np.ndarray:
        """An array of the samples, for these rows of each repeat's order, as `(repeats, rows, …)`."""
        pairs = zip(self.samples, self.orders, strict=True)
        return np.moveaxis(np.array([getattr(sample, name).T.take(order[rows], -1) for sample, order in pairs]), -1, 1)

    def values(self) -> np.ndarray:
        if self._values is None:  # Python 3.11's `cached_property` would hold one lock for all threads
            self._values = self.ordered("values")
        return self._values

    def floors(self, n_train: int, backend: Backend = NUMPY) -> np.ndarray | None:
        """The true density's testing error in each repeat, if it is known."""
        if self._floors is None and (truth := self.samples[0].truth) is not None:
            self._floors = -truth.log_density(self.values(), backend)
        return None if self._floors is None else self._floors[:, n_train:].mean(1)


def training_rows(train_size: object, rows: int) -> int:
    """A share of the rows, rounded down, or a count."""
    if train_size == ALL_ROWS:
        return rows
    if isinstance(train_size, Integral) and not isinstance(train_size, bool):
        count = int(train_size)
    elif isinstance(train_size, Real) and 0 < float(train_size) < 1:
        count = math.floor(round(float(train_size) * rows, 9))  # or 0.29 × 100 would give 28
    else:
        raise InputError(f"train_size must be a share between 0 and 1, a row count, or all; got {train_size!r}.")
    if not 2 <= count < rows:
        raise InputError(
            f"train_size={train_size} gives {count} training rows out of {rows}. "
            "At least 2 must train, and at least 1 must be left to test."
        )
    return count
