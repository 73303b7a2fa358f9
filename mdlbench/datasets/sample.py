"""Rows with what is known about them, and the reproducible split of each repeat."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from mdlbench.arrays.backends import NUMPY
from mdlbench.arrays.protocol import Backend
from mdlbench.data.weights import count_scale
from mdlbench.datasets.splits import Roles, Split, Splitting
from mdlbench.errors import InputError
from mdlbench.families import GAUSSIAN
from mdlbench.model.mixture import Mixture

ALL_ROWS = "all"  # the `train_size` that leaves no rows to test, and judges the clusters instead
Rows: TypeAlias = np.ndarray | pd.DataFrame
_USUAL_SHARE = 0.7
_OF_EACH_ROW = ("labels", "groups", "weights", "units", "parts", "true_scores")


@dataclass(frozen=True)
class Sample:
    values: Rows
    """Float64 rows, or a data frame if some columns are not Gaussian."""
    names: tuple[str, ...]
    labels: np.ndarray | None = None
    """A class number for each row, −1 where it is unknown."""
    groups: np.ndarray | None = None
    """Coarser classes, to compare with layer 2."""
    truth: Mixture | None = None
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
    units: np.ndarray | None = None
    """A number for each row's `dataset.group`, which no split parts."""
    parts: np.ndarray | None = None
    """`TRAIN`, `VALIDATION` or `TEST` for each row, if the dataset fixes that."""
    true_scores: np.ndarray | None = None
    """Each row's true log-density, in a sample that is given to a measure."""
    row_numbers: np.ndarray | None = None
    """Where each row is in its file."""
    guessed: tuple[str, ...] = ()
    """Columns whose family neither the user nor the file has stated."""
    outcomes: tuple[str, ...] = ()
    """Those of the carried columns that are to be compared across clusters."""

    @property
    def discrete(self) -> list[str]:
        return [name for name, kind in (self.families or {}).items() if kind != GAUSSIAN]

    @property
    def roles(self) -> Roles:
        return Roles(len(self.values), self.labels, self.units, self.parts)

    @property
    def true_log_density(self) -> Callable[[np.ndarray], np.ndarray] | None:
        return (truth := self.truth) and (lambda rows: truth.log_density(np.asarray(rows)[None])[0])

    def rows(self, index: np.ndarray) -> Rows:
        return self.values.iloc[index] if isinstance(self.values, pd.DataFrame) else self.values.take(index, 0)

    def take(self, index: np.ndarray) -> Self:
        """A copy with these rows."""
        own = {name: column[index] for name in _OF_EACH_ROW if (column := getattr(self, name)) is not None}
        carried = None if self.carried is None else self.carried.iloc[index].reset_index(drop=True)
        numbers = None if self.row_numbers is None else self.row_numbers[index]
        return replace(self, values=self.rows(index), carried=carried, row_numbers=numbers, **own)

    def weighing(self, index: np.ndarray | slice = np.s_[:]) -> dict[str, np.ndarray]:
        """The keyword that gives these rows' weights to an estimator as counts, if they have any."""
        if self.weights is None:
            return {}
        return {"sample_weight": self.weights[index] * count_scale(np.count_nonzero(self.weights), self.weights.sum())}


class Repeats:
    """Some repeats of a seed, each of which depends on nothing else.

    A repeat puts its rows in a random order, of which the first so many train. So every model and training size can
    share what is drawn and worked out here, and smaller training sets are subsets of larger ones.
    """

    def __init__(
        self,
        draw: Callable[[np.random.Generator], Sample],
        seed: int,
        numbers: range,
        splitting: Splitting | None = None,
    ) -> None:
        self.numbers, self.splitting = numbers, splitting or Splitting()
        self.model_seeds, self.samples, self.orders = [], [], []
        for number in numbers:
            turn, fold = divmod(number, self.splitting.folds or 1)  # the folds of a turn share its draw and order
            random = np.random.default_rng([seed, turn])
            self.model_seeds.append((int(random.integers(2**31)) + fold) % 2**31)
            self.samples.append(sample := draw(random))
            self.orders.append(self.splitting.order(sample.roles, random))
        self._values: np.ndarray | None = None
        self._stacked: Sample | None = None

    def only(self, index: int) -> Self:
        one, own = copy(self), np.s_[index : index + 1]
        vars(one).update({name: getattr(self, name)[own] for name in ("numbers", "model_seeds", "samples", "orders")})
        vars(one).update(_values=None, _stacked=None)
        return one

    def split(self, index: int, n_train: int) -> Split:
        return self.splitting.split(self.samples[index].roles, self.orders[index], self.numbers[index], n_train)

    def ordered(self, name: str, rows: slice = np.s_[:]) -> np.ndarray:
        """An array of the samples, for these rows of each repeat's order, as `(repeats, rows, …)`."""
        if all(sample is self.samples[0] for sample in self.samples):  # a table, and not fresh draws
            by_column = getattr(self.samples[0], name).T.take(np.array(self.orders)[:, rows], -1)
            return np.moveaxis(by_column, (-2, -1), (0, 1))
        pairs = zip(self.samples, self.orders, strict=True)
        return np.moveaxis(np.array([getattr(sample, name).T.take(order[rows], -1) for sample, order in pairs]), -1, 1)

    def values(self) -> np.ndarray:
        if self._values is None:  # Python 3.11's `cached_property` would hold one lock for all threads
            self._values = self.ordered("values")
        return self._values

    def stacked(self, backend: Backend = NUMPY) -> Sample:
        """One read-only sample in each repeat's order, whose arrays begin with an axis of repeats."""
        if self._stacked is None:
            first = self.samples[0]
            own = {name: self.ordered(name) for name in _OF_EACH_ROW if getattr(first, name) is not None}
            own["values"] = self.values()
            if first.truth is not None:
                own["true_scores"] = first.truth.log_density(self.values(), backend)
            for array in own.values():
                array.flags.writeable = False
            self._stacked = replace(first, carried=None, row_numbers=None, **own)  # type: ignore[arg-type]
        return self._stacked


def training_rows(train_size: object, rows: int, most: int | None = None) -> int:
    """A share of the rows, rounded down, or a count. If test rows are set aside already, the `most` may train."""
    if train_size is None:
        train_size = most or _USUAL_SHARE
    if train_size == ALL_ROWS:
        return most or rows
    if isinstance(train_size, Integral) and not isinstance(train_size, bool):
        count = int(train_size)
    elif isinstance(train_size, Real) and 0 < float(train_size) < 1:
        count = math.floor(round(float(train_size) * rows, 9))  # or 0.29 × 100 would give 28
    else:
        raise InputError(f"train_size must be a share between 0 and 1, a row count, or all; got {train_size!r}.")
    if not 2 <= count <= (most or rows - 1):
        limit = f"at most {most} can" if most else "at least 1 must be left to test"
        raise InputError(
            f"train_size={train_size} gives {count} training rows out of {rows}. At least 2 must train, and {limit}."
        )
    return count
