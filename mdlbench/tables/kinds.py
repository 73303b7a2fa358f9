"""One record for each kind of column: its values as numbers, its family, its units, and its cells shown and saved."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.arrays import Array
from mdlbench.errors import InputError, RowError
from mdlbench.geometry.bernoulli import Bernoulli
from mdlbench.geometry.categorical import Categorical
from mdlbench.geometry.diagonal_gaussian import DiagonalGaussian, SphericalGaussian
from mdlbench.geometry.discrete import DiscreteObserver
from mdlbench.geometry.family import Cells
from mdlbench.geometry.full_gaussian import FullGaussian
from mdlbench.geometry.gaussian import Normal
from mdlbench.geometry.gaussian_rows import DiagonalObserver, FullObserver
from mdlbench.geometry.members import is_positive_definite
from mdlbench.geometry.observer import Observer
from mdlbench.geometry.ordinal import Ordinal, OrdinalObserver
from mdlbench.geometry.poisson import Poisson
from mdlbench.tables.bounds import Bounds
from mdlbench.tables.warps import Warp

COVARIANCES: dict[str, Callable[[int], Observer]] = {
    "full": lambda width: FullObserver(FullGaussian(width=width)),
    "diag": lambda width: DiagonalObserver(DiagonalGaussian(width=width)),
    "spherical": lambda width: DiagonalObserver(SphericalGaussian(width=width)),
    "tied": lambda width: FullObserver(FullGaussian(width=width, tied=True)),
    "tied_diag": lambda width: DiagonalObserver(DiagonalGaussian(width=width, tied=True)),
}
_LEVELS_SHOWN = 8


class Moments(NamedTuple):
    """Cells in the data's units, over the *entries* of some columns: a number, or a category's indicator."""

    means: np.ndarray  # (cells, entries)
    covariances: np.ndarray  # (cells, entries, entries), or the variances alone


@dataclass(frozen=True)
class Column:
    name: str | int
    kind: str  # a key of `KINDS`
    levels: tuple = ()  # the values of a column of categories, in the order of their codes
    warp: Warp | None = None  # of a Gaussian column, which is fitted as its warped values
    bounds: Bounds | None = None  # of a Gaussian column, whose map comes before the warp
    marks: int | None = None  # for a hidden column, the position of the one whose zeros it marks

    def forward(self, values: Array) -> Array:
        values = self.bounds.forward(values) if self.bounds else values
        return self.warp.forward(values) if self.warp else values

    def back(self, mapped: Array) -> Array:
        mapped = self.warp.back(mapped) if self.warp else mapped
        return self.bounds.back(mapped) if self.bounds else mapped

    def log_slope(self, mapped: Array) -> Array:
        """Of `forward`, where it gave these values."""
        slope = self.warp.log_slope(mapped) if self.warp else 0 * mapped
        return slope + self.bounds.log_slope(self.warp.back(mapped) if self.warp else mapped) if self.bounds else slope

    def refuse(self, values: pd.Series, wrong: np.ndarray, problem: str) -> None:
        if (wrong := wrong & values.notna().to_numpy()).any():
            row = int(np.argmax(wrong))
            raise RowError(row, f"column {self.name!r}: {plain(values.iloc[row])!r} is {problem}.")


def plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def stretched(covariances: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Those of columns that are multiplied by these factors. A variance past 10³⁰⁸ is infinite, and only shown."""
    with np.errstate(over="ignore"):
        if covariances.ndim == 3:
            return covariances * factors[..., None] * factors[..., None, :]
        return covariances * factors * factors


def are_shares(array: np.ndarray) -> bool:
    return bool((array >= 0).all() and np.allclose(array.sum(-1), 1, rtol=0, atol=1e-5))


class ColumnKind:
    """The defaults are for a column of numbers whose cells are their own means."""

    name: str
    continuous = False  # whether it is centred and scaled, and its cells have covariances

    def observer(self, columns: Sequence[Column], covariance_type: str) -> Observer:
        raise NotImplementedError

    def levels(self, name: str | int, values: pd.Series) -> tuple:
        return ()

    def encode(self, column: Column, values: pd.Series) -> np.ndarray:
        """Numbers or category codes, NaN where missing."""
        readable = values if values.dtype.kind in "iuf" else pd.to_numeric(values.astype(object), errors="coerce")
        numbers = readable.to_numpy(float, na_value=np.nan)
        column.refuse(
            values, np.isnan(numbers), 'not a number. Mend it; or, for categories, use family="auto" or "categorical"'
        )
        return numbers

    def decode(self, column: Column, numbers: np.ndarray) -> np.ndarray:
        return numbers

    def entries(self, column: Column) -> tuple:
        """The value that each of a column's entries indicates. None stands for the number itself."""
        return (None,)

    def moments(self, cells: Cells, centre: np.ndarray, scale: np.ndarray) -> Moments:
        raise NotImplementedError

    def probabilities(self, means: np.ndarray) -> np.ndarray | None:
        """A column's `(cells, values)` table, from the means of its entries."""
        return None

    def mean(self, column: Column, means: np.ndarray) -> np.ndarray | float:
        """The one number that stands for a column in each cell, from the same."""
        return means[:, 0]

    def saved(self, cells: Cells) -> dict[str, np.ndarray]:
        return {self.name: cells}

    def restored(self, arrays: Mapping[str, np.ndarray]) -> Cells:
        return arrays[self.name]

    def valid(self, cells: Cells, count: int, columns: Sequence[Column], covariance_type: str) -> bool:
        """Whether restored arrays are this many members of the family."""
        return cells.shape == (count, sum(len(self.entries(column)) for column in columns)) and (cells >= 0).all()


class _Measurements(ColumnKind):
    name, continuous = "gaussian", True

    def observer(self, columns: Sequence[Column], covariance_type: str) -> Observer:
        return COVARIANCES[covariance_type](len(columns))

    def moments(self, cells: Normal, centre: np.ndarray, scale: np.ndarray) -> Moments:
        shared = 0 if cells.loadings is None else (cells.loadings**2).sum(1)
        return Moments(centre + scale * cells.mean, stretched(cells.covariance + shared, scale))

    def saved(self, cells: Normal) -> dict[str, np.ndarray]:
        loadings = {} if cells.loadings is None else {"loadings": cells.loadings}
        return {"mean": cells.mean, "covariance": cells.covariance, **loadings}

    def restored(self, arrays: Mapping[str, np.ndarray]) -> Normal:
        return Normal(arrays["mean"], arrays["covariance"], loadings=arrays.get("loadings"))

    def valid(self, cells: Normal, count: int, columns: Sequence[Column], covariance_type: str) -> bool:
        shape, spread, full = (count, len(columns)), cells.covariance, covariance_type in ("full", "tied")
        return cells.mean.shape == shape and spread.shape == shape + shape[1:] * full and is_positive_definite(spread)


class _Counts(ColumnKind):
    name = "poisson"

    def observer(self, columns: Sequence[Column], covariance_type: str) -> Observer:
        return DiscreteObserver(Poisson(width=len(columns)))

    def encode(self, column: Column, values: pd.Series) -> np.ndarray:
        numbers = super().encode(column, values)
        column.refuse(
            values, (numbers < 0) | (numbers != np.round(numbers)), "not a count, as the Poisson family needs"
        )
        return numbers

    def moments(self, cells: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Moments:
        return Moments(cells, cells)


class _Categories(ColumnKind):
    name = "categorical"

    def observer(self, columns: Sequence[Column], covariance_type: str) -> Observer:
        return DiscreteObserver(Categorical(width=len(columns), levels=tuple(len(each.levels) for each in columns)))

    def levels(self, name: str | int, values: pd.Series) -> tuple:
        """A column of pandas' categorical type keeps its unused categories, so a split can lack some."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            return tuple(map(plain, values.cat.categories))
        return tuple(sorted(map(plain, values.dropna().unique()), key=lambda level: (isinstance(level, str), level)))

    def encode(self, column: Column, values: pd.Series) -> np.ndarray:
        codes = values.astype(object).map({level: code for code, level in enumerate(column.levels)}).to_numpy(float)
        known = ", ".join(map(repr, column.levels[:_LEVELS_SHOWN])) + ", …" * (len(column.levels) > _LEVELS_SHOWN)
        mend = "Set it to missing, or fit on rows that include it"
        column.refuse(values, np.isnan(codes), f"an unseen category (known: {known}). {mend}")
        return codes

    def decode(self, column: Column, numbers: np.ndarray) -> np.ndarray:
        return pd.Series(column.levels).to_numpy()[numbers.astype(int)]

    def entries(self, column: Column) -> tuple:
        return column.levels

    def moments(self, cells: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Moments:
        return Moments(cells, cells * (1 - cells))

    def probabilities(self, means: np.ndarray) -> np.ndarray:
        return means

    def mean(self, column: Column, means: np.ndarray) -> np.ndarray | float:
        return np.nan

    def valid(self, cells: np.ndarray, count: int, columns: Sequence[Column], covariance_type: str) -> bool:
        tables = np.split(cells, np.cumsum([len(self.entries(column)) for column in columns[:-1]], dtype=int), -1)
        return super().valid(cells, count, columns, covariance_type) and all(
            map(are_shares, map(self.probabilities, tables))
        )


class _TwoValues(_Categories):
    name = "bernoulli"

    def observer(self, columns: Sequence[Column], covariance_type: str) -> Observer:
        return DiscreteObserver(Bernoulli(width=len(columns)))

    def levels(self, name: str | int, values: pd.Series) -> tuple:
        levels = super().levels(name, values)
        if len(levels) == 1 and levels[0] in (0, 1):
            return (False, True) if isinstance(levels[0], bool) else (0, 1)
        if len(levels) != 2:
            needs = "a Bernoulli column needs two. Make it categorical"
            raise InputError(f"Column {name!r} has {len(levels)} distinct values, and {needs}.")
        return levels

    def entries(self, column: Column) -> tuple:
        return column.levels[1:]

    def probabilities(self, means: np.ndarray) -> np.ndarray:
        return np.hstack([1 - means, means])

    mean = ColumnKind.mean


class _Ranks(_Categories):
    name = "ordinal"

    def observer(self, columns: Sequence[Column], covariance_type: str) -> Observer:
        return OrdinalObserver(Ordinal(width=len(columns), levels=tuple(len(each.levels) for each in columns)))

    def levels(self, name: str | int, values: pd.Series) -> tuple:
        levels = super().levels(name, values)
        if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered:
            return levels
        if not all(isinstance(level, Real) for level in levels):
            mend = "Code it as numbers, or make it an ordered pandas Categorical"
            raise InputError(f"Column {name!r} holds text, so the order of its levels is unknown. {mend}.")
        return tuple(sorted(levels))

    def mean(self, column: Column, means: np.ndarray) -> np.ndarray:
        """Levels that are not numbers count from 1."""
        numbers = all(isinstance(level, Real) for level in column.levels)
        return means @ np.array(column.levels if numbers else range(1, len(column.levels) + 1), float)


# In the order in which their columns are fitted and stored. The continuous kind comes first.
KINDS = {kind.name: kind for kind in (_Measurements(), _TwoValues(), _Categories(), _Counts(), _Ranks())}
GAUSSIAN, BERNOULLI, ORDINAL = _Measurements.name, _TwoValues.name, _Ranks.name
