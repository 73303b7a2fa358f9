"""The map between a user's table and the numbers that a family is fitted on.

A column has a *position* in the user's table, and a *place* in fitting order, where columns are grouped by family.
The Gaussian columns have the first places.

*Values* are what `read` gives: numbers and category codes, by place. *Numbers* are values that have also been mapped
through any bounds and warps.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from mdlbench.errors import RowError
from mdlbench.families import FAMILIES, GAUSSIAN
from mdlbench.families.base.column import Column
from mdlbench.families.base.product import Product
from mdlbench.families.base.warp import Warp
from mdlbench.families.gaussian.common import Gaussian


@dataclass(frozen=True)
class Schema:
    """The repr is part of a checkpoint's digest, so these fields keep their names and their order."""

    columns: tuple[Column, ...]
    covariance_type: str
    factors: int = 0  # beside diagonal covariances

    @classmethod
    def of_measurements(cls, names: Iterable[str | int], covariance_type: str) -> "Schema":
        """The schema of Gaussian columns alone."""
        return cls(tuple(Column(name, GAUSSIAN) for name in names), covariance_type)

    @cached_property
    def order(self) -> list[int]:
        """The position of the column at each place."""
        ranks = {name: rank for rank, name in enumerate(FAMILIES)}
        return sorted(range(len(self.columns)), key=lambda position: ranks[self.columns[position].kind])

    @cached_property
    def places(self) -> np.ndarray:
        """The place of the column at each position."""
        return np.argsort(self.order)

    @cached_property
    def by_place(self) -> tuple[Column, ...]:
        return tuple(self.columns[position] for position in self.order)

    @cached_property
    def family(self) -> Product:
        parts = (
            FAMILIES[kind].for_columns(list(columns), self.covariance_type, self.factors)
            for kind, columns in groupby(self.by_place, lambda column: column.kind)
        )
        return Product.of(*parts)

    @cached_property
    def gaussian(self) -> Gaussian | None:
        """The part of the family that has the Gaussian columns."""
        return self.family.part(GAUSSIAN)

    @cached_property
    def continuous(self) -> int:
        """How many columns are Gaussian."""
        return self.gaussian.width if self.gaussian else 0

    @property
    def is_tied(self) -> bool:
        """Whether the cells of layer 1 share one covariance."""
        return self.gaussian is not None and self.gaussian.tied

    @cached_property
    def shown(self) -> tuple[Column, ...]:
        """The table's own columns. The hidden ones, which mark zeros, follow them."""
        return tuple(column for column in self.columns if column.marks is None)

    @property
    def only_measurements(self) -> bool:
        """Whether all of the table's own columns are Gaussian."""
        return self.continuous == len(self.shown)

    @cached_property
    def spikes(self) -> dict[int, int]:
        """From the place of each zero-inflated column to that of the hidden column that marks its zeros."""
        hidden = ((place, column) for place, column in enumerate(self.by_place) if column.marks is not None)
        return {int(self.places[column.marks]): place for place, column in hidden}

    @cached_property
    def mapped_columns(self) -> dict[int, Column]:
        """The columns that have bounds or a warp, by place."""
        return {place: column for place, column in enumerate(self.by_place) if column.bounds or column.warp}

    @cached_property
    def warps(self) -> dict[int, Warp]:
        """By place."""
        return {place: column.warp for place, column in enumerate(self.by_place) if column.warp}

    def name_at(self, place: int) -> str | int:
        return self.by_place[place].name

    def entries(self) -> Iterator[tuple[int, object]]:
        """In fitting order: the position of each entry's column, and the category that it indicates, or None."""
        for position, column in zip(self.order, self.by_place, strict=True):
            yield from ((position, level) for level in FAMILIES[column.kind].entries(column))

    def with_warps(self, warps: dict[int, Warp]) -> "Schema":
        pairs = zip(self.columns, self.places, strict=True)
        return replace(self, columns=tuple(replace(column, warp=warps.get(place)) for column, place in pairs))

    def with_factors(self, factors: int) -> "Schema":
        return replace(self, covariance_type="diag", factors=max(min(factors, self.continuous - 1), 0))

    def gaussian_alone(self) -> "Schema":
        return replace(self, columns=self.by_place[: self.continuous])

    # From a table to values, and back.

    def _encode_columns(self, frame: pd.DataFrame) -> np.ndarray:
        if self.only_measurements and all(dtype in (np.float32, np.float64) for dtype in frame.dtypes):
            return frame.to_numpy()
        return np.column_stack(
            [
                FAMILIES[column.kind].encode(column, frame.iloc[:, position])
                for position, column in zip(self.order, self.by_place, strict=True)
                if column.marks is None
            ]
        )

    def _check(self, values: np.ndarray) -> None:
        is_infinite = np.isinf(values)
        if is_infinite.any():
            row, place = np.argwhere(is_infinite)[0]
            mend = "Mend it, or make it NaN to treat it as missing"
            raise RowError(int(row), f"column {self.name_at(place)!r} is infinite. {mend}.")
        for place, column in self.mapped_columns.items():
            if column.bounds:
                problem = f"outside its bounds {column.bounds[:2]}. Mend it, or fit with wider ones"
                column.refuse(pd.Series(values[:, place]), column.bounds.outside(values[:, place]), problem)

    def read(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """Return a table's `(rows, columns)` values. An array must hold Gaussian columns alone, and is not copied.

        A zero-inflated column has NaN for its zeros, so that they count in its hidden column alone.
        """
        values = self._encode_columns(table) if isinstance(table, pd.DataFrame) else table
        self._check(values)
        for place, mark in self.spikes.items():
            is_zero = 1 - np.abs(np.sign(values[:, place]))  # NaN where the value is missing
            values = np.insert(values, mark, is_zero, 1)
            values[is_zero == 1, place] = np.nan
        return values

    def write(self, values: np.ndarray) -> pd.DataFrame:
        """Undo `read`, for values of which none is missing."""
        pairs = zip(self.shown, (self.column_values(values, place) for place in self.places), strict=False)
        return pd.DataFrame({column.name: FAMILIES[column.kind].decode(column, codes) for column, codes in pairs})

    def column_values(self, values: np.ndarray, place: int) -> np.ndarray:
        """One column of `(rows, columns)` values, with its zeros in place if it is zero-inflated."""
        return (
            np.where(values[:, self.spikes[place]] == 1, 0, values[:, place])
            if place in self.spikes
            else values[:, place]
        )

    def is_missing(self, values: np.ndarray) -> np.ndarray:
        """The zero of a zero-inflated column is NaN too, but it is not missing."""
        missing = np.isnan(values)
        missing[..., list(self.spikes)] = missing[..., list(self.spikes.values())]
        return missing

    # From values to numbers, and back.

    def encode(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """Return a table's `(rows, columns)` numbers."""
        return self.to_numbers(self.read(table))

    def to_numbers(self, values: np.ndarray) -> np.ndarray:
        return _map_columns({place: column.forward for place, column in self.mapped_columns.items()}, values)

    def to_values(self, numbers: np.ndarray) -> np.ndarray:
        return _map_columns({place: column.back for place, column in self.mapped_columns.items()}, numbers)

    def warp(self, numbers: np.ndarray) -> np.ndarray:
        """Apply the warps to numbers that were encoded without them."""
        return _map_columns({place: warp.forward for place, warp in self.warps.items()}, numbers)

    def unwarp(self, numbers: np.ndarray) -> np.ndarray:
        """Undo `warp`."""
        return _map_columns({place: warp.back for place, warp in self.warps.items()}, numbers)

    def log_jacobian(self, numbers: np.ndarray) -> np.ndarray | float:
        """What each row's log-density gains on the way from numbers back to values."""
        if not self.mapped_columns:
            return 0.0
        return np.nansum([column.log_slope(numbers[..., place]) for place, column in self.mapped_columns.items()], 0)

    def stretch(self, numbers: np.ndarray) -> np.ndarray:
        """By what factor a small spread around these `(rows, first columns)` numbers grows on its way to values."""
        return np.exp([-column.log_slope(each) for column, each in zip(self.by_place, numbers.T, strict=False)]).T


def _map_columns(maps: Mapping[int, Callable[[np.ndarray], np.ndarray]], array: np.ndarray) -> np.ndarray:
    """Apply a function to each of some places of the last axis, in a copy."""
    if not maps:
        return array
    array = array.astype(float)
    for place, function in maps.items():
        array[..., place] = function(array[..., place])
    return array
