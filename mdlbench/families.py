"""Which family each column of a table belongs to, and its values as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.errors import InputError, RowError

# Also the order in which the families' columns are fitted.
KINDS = ("gaussian", "bernoulli", "categorical", "poisson")
_LEVELS_SHOWN = 8


@dataclass(frozen=True)
class Column:
    name: str | int
    kind: str
    levels: tuple = ()  # the values of a Bernoulli or categorical column, in the order of their codes

    def encode(self, values: pd.Series) -> np.ndarray:
        """Numbers or category codes, NaN where missing."""
        present = values.notna().to_numpy()
        if self.levels:
            codes = values.astype(object).map({level: code for code, level in enumerate(self.levels)})
            numbers = codes.to_numpy(float)
            known = ", ".join(map(repr, self.levels[:_LEVELS_SHOWN])) + ", …" * (len(self.levels) > _LEVELS_SHOWN)
            problem = f"an unseen category (known: {known}). Set it to missing, or fit on rows that include it"
        else:
            numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
            problem = 'not a number. Mend it, or use family="auto" if the column holds categories'
        self._refuse(values, present & np.isnan(numbers), problem)
        if self.kind == "poisson":
            fractional = (numbers < 0) | (numbers != np.round(numbers))
            self._refuse(values, present & fractional, "not a count, as the Poisson family needs")
        return numbers

    def decode(self, numbers: np.ndarray) -> np.ndarray:
        return pd.Series(self.levels).to_numpy()[numbers.astype(int)] if self.levels else numbers

    def _refuse(self, values: pd.Series, wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            row = int(np.argmax(wrong))
            value = _plain(values.iloc[row])
            raise RowError(row, f"column {self.name!r}: {value!r} is {problem}.")


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _levels(values: pd.Series) -> tuple:
    """A column of pandas' categorical type keeps its unused categories, so a split can lack some."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return tuple(map(_plain, values.cat.categories))
    return tuple(sorted(map(_plain, values.dropna().unique()), key=lambda level: (isinstance(level, str), level)))


def _infer_kind(name: str | int, values: pd.Series) -> str:
    content = pd.api.types.infer_dtype(values)
    if content.startswith(("date", "time", "period")):
        raise InputError(f"Column {name!r} holds dates or times. Turn it into a number, or leave it out.")
    declared = content == "categorical"
    if content == "boolean" or (len(values.cat.categories) if declared else values.nunique()) == 2:
        return "bernoulli"
    if declared:
        return "categorical"
    # Mostly numbers: a stray word is then reported by `Column.encode`, not made a category.
    return "gaussian" if pd.to_numeric(values.dropna(), errors="coerce").notna().mean() > 0.5 else "categorical"


def _describe(name: str | int, values: pd.Series, kind: str) -> Column:
    if kind not in (*KINDS, "auto"):
        raise InputError(f"Unknown family {kind!r}. Choose from {', '.join(KINDS)} and auto.")
    if values.isna().all():
        raise InputError(f"Column {name!r} has no observed value. Leave it out.")
    kind = _infer_kind(name, values) if kind == "auto" else kind
    if kind in ("gaussian", "poisson"):
        return Column(name, kind)
    levels = _levels(values)
    if kind == "bernoulli" and len(levels) == 1 and levels[0] in (0, 1):
        levels = (False, True) if isinstance(levels[0], bool) else (0, 1)
    if kind == "bernoulli" and len(levels) != 2:
        raise InputError(
            f"Column {name!r} has {len(levels)} distinct values, and a Bernoulli column needs two. Make it categorical."
        )
    return Column(name, kind, levels)


def describe_columns(frame: pd.DataFrame, family: str | Mapping) -> tuple[Column, ...]:
    """`family` is one name for all columns, or a mapping from names or positions; the rest are "auto"."""
    names: Sequence = [_plain(name) for name in frame.columns]
    if not isinstance(family, Mapping):
        kinds = [family] * len(names)
    elif unknown := [key for key in family if key not in names and key not in range(len(names))]:
        raise InputError(f"family names {unknown}, but the columns are {list(names)}.")
    else:
        kinds = [family.get(name, family.get(position, "auto")) for position, name in enumerate(names)]
    return tuple(
        _describe(name, frame.iloc[:, i], kind) for i, (name, kind) in enumerate(zip(names, kinds, strict=True))
    )
