"""Which rows train, validate and test: at random, in folds, by class, by group, or as the dataset fixes them."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.errors import InputError, check_choice, check_number

TRAIN, VALIDATION, TEST = range(3)
PART_NAMES = {TRAIN: "training", VALIDATION: "validation", TEST: "testing"}


class Split(NamedTuple):
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


class Roles(NamedTuple):
    """What a split may know of the rows."""

    size: int
    labels: np.ndarray | None = None
    units: np.ndarray | None = None  # rows of one unit are never parted
    parts: np.ndarray | None = None

    def rows_of(self, part: int) -> np.ndarray:
        return np.arange(self.size * (part == TRAIN)) if self.parts is None else np.flatnonzero(self.parts == part)

    def units_of(self, rows: np.ndarray) -> np.ndarray:
        """Numbered as they come."""
        return np.arange(len(rows)) if self.units is None else pd.factorize(self.units[rows])[0]


@dataclass(frozen=True)
class Splitting:
    folds: int | None = None
    stratify: bool = False

    def check(self, roles: Roles) -> None:
        check_choice("stratify", self.stratify, (True, False))
        if self.stratify and roles.labels is None:
            raise InputError("stratify=true needs classes. Name their column with dataset.label.")
        if self.folds is not None:
            check_number("folds", self.folds, 2, kind=Integral)
            if len(roles.rows_of(TEST)):
                raise InputError("The dataset has test rows of its own, so it cannot be cut into folds. Remove folds.")
        if roles.units is not None or self.folds:
            _check_units(roles, roles.rows_of(TRAIN), self.folds or 2 - bool(len(roles.rows_of(TEST))))

    def most_training_rows(self, roles: Roles) -> int | None:
        """How many train unless fewer are asked for, or None if the test rows are simply those left over."""
        pool = len(roles.rows_of(TRAIN))
        return pool * (self.folds - 1) // self.folds if self.folds else pool if len(roles.rows_of(TEST)) else None

    def _classes(self, roles: Roles, rows: np.ndarray, units: np.ndarray) -> np.ndarray:
        """Each unit's commonest class, if classes matter."""
        if not self.stratify or roles.labels is None:
            return np.zeros(units.max() + 1, int)
        counts = pd.DataFrame({"unit": units, "label": roles.labels[rows]}).value_counts().reset_index()
        return counts.drop_duplicates("unit").sort_values("unit")["label"].to_numpy()

    def order(self, roles: Roles, random: np.random.Generator) -> np.ndarray:
        """The rows at random, but with each unit's together, the classes spread evenly, and fixed parts last."""
        order = random.permutation(roles.size)
        if roles.parts is not None:
            order = order[roles.parts[order] == TRAIN]
        if self.stratify or roles.units is not None:
            # Numbered as they come, large units would tend to come first.
            units = roles.units_of(order)
            units = random.permutation(units.max() + 1)[units]
            by_class = pd.Series(classes := self._classes(roles, order, units)).groupby(classes)
            places = ((by_class.cumcount() + 0.5) / by_class.transform("size")).to_numpy()
            order = order[np.lexsort((units, places[units]))]
        if roles.parts is not None:
            order = np.concatenate([order, roles.rows_of(VALIDATION), roles.rows_of(TEST)])
        return order

    def fold_numbers(self, roles: Roles, rows: np.ndarray, folds: int) -> np.ndarray:
        """Units are dealt to the folds in turn, one class after another."""
        _check_units(roles, rows, folds)
        classes = self._classes(roles, rows, units := roles.units_of(rows))
        return (np.argsort(np.argsort(classes, kind="stable")) % folds)[units]

    def split(self, roles: Roles, order: np.ndarray, repeat: int, n_train: int) -> Split:
        train, test = order[: len(roles.rows_of(TRAIN))], roles.rows_of(TEST)
        if self.folds:
            held = self.fold_numbers(roles, train, self.folds) == repeat % self.folds
            train, test = train[~held], train[held]
        if n_train < (self.most_training_rows(roles) or len(train)):
            if roles.units is not None:  # the nearest place between two units
                edges = np.flatnonzero(np.diff(roles.units[train], append=-1 if len(test) else roles.units[train[-1]]))
                n_train = 1 + edges[np.abs(edges + 1 - n_train).argmin()]
            train, test = train[:n_train], test if len(test) else train[n_train:]
        return Split(train, roles.rows_of(VALIDATION), test)


def _check_units(roles: Roles, rows: np.ndarray, needed: int) -> None:
    if (count := roles.units_of(rows).max() + 1) < needed:
        raise InputError(f"{count} {'rows' if roles.units is None else 'groups'} cannot be cut into {needed} parts.")
