"""The map between a user's table and the numbers that a family is fitted on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.errors import RowError
from mdlbench.geometry.factors import FactorGaussian, FactorObserver
from mdlbench.geometry.product import ProductObserver
from mdlbench.tables.kinds import KINDS, Column, ColumnKind, Moments, stretched
from mdlbench.tables.warps import Warp


class CellParameters(NamedTuple):
    """A layer's cells in the data's units."""

    means: np.ndarray
    """`(cells, columns)`: a mean, a rate, a mean level, the share of a Bernoulli column's second value, or NaN."""
    covariances: np.ndarray | None
    """Of the Gaussian columns, shaped as in scikit-learn's `GaussianMixture`."""
    probabilities: dict[str | int, pd.DataFrame]
    """For each Bernoulli, categorical or ordinal column, a table of cells by values."""


@dataclass(frozen=True)
class Schema:
    """The columns, regrouped by kind into the order in which they are fitted. Cells have a part for each kind."""

    columns: tuple[Column, ...]
    covariance_type: str
    factors: int = 0  # so many beside diagonal covariances

    @cached_property
    def parts(self) -> dict[ColumnKind, list[int]]:
        """The positions of each kind's columns."""
        found = {kind: [i for i, each in enumerate(self.columns) if each.kind == name] for name, kind in KINDS.items()}
        return {kind: positions for kind, positions in found.items() if positions}

    @cached_property
    def order(self) -> list[int]:
        return [position for positions in self.parts.values() for position in positions]

    @cached_property
    def continuous(self) -> int:
        return sum(len(positions) for kind, positions in self.parts.items() if kind.continuous)

    @cached_property
    def observer(self) -> ProductObserver:
        parts = [kind.observer([self.columns[i] for i in at], self.covariance_type) for kind, at in self.parts.items()]
        if self.factors:
            parts[0] = FactorObserver(FactorGaussian(width=self.continuous, factors=self.factors))
        return ProductObserver.of(*parts)

    @cached_property
    def shown(self) -> tuple[Column, ...]:
        """The table's own columns. The hidden ones follow them."""
        return tuple(column for column in self.columns if column.marks is None)

    @cached_property
    def spikes(self) -> dict[int, int]:
        """The place in fitting order of each zero-inflated column, and of the hidden one that marks its zeros."""
        pairs = ((column.marks, i) for i, column in enumerate(self.columns) if column.marks is not None)
        return {self.order.index(marked): self.order.index(mark) for marked, mark in pairs}

    @cached_property
    def bent(self) -> dict[int, Column]:
        """The columns with bounds or a warp, by place in fitting order."""
        return {place: own for place, i in enumerate(self.order) if (own := self.columns[i]).bounds or own.warp}

    @cached_property
    def warps(self) -> dict[int, Warp]:
        """By place in fitting order."""
        return {place: warp for place, i in enumerate(self.order) if (warp := self.columns[i].warp)}

    def with_warps(self, warps: dict[int, Warp]) -> "Schema":
        places = np.argsort(self.order)
        columns = (replace(column, warp=warps.get(place)) for column, place in zip(self.columns, places, strict=True))
        return replace(self, columns=tuple(columns))

    def with_factors(self, factors: int) -> "Schema":
        return replace(self, covariance_type="diag", factors=max(min(factors, self.continuous - 1), 0))

    def _through(self, method: str, maps: Mapping[int, Warp | Column], numbers: np.ndarray) -> np.ndarray:
        numbers = numbers.astype(float) if maps else numbers
        for place, own in maps.items():
            numbers[..., place] = getattr(own, method)(numbers[..., place])
        return numbers

    def warped(self, numbers: np.ndarray) -> np.ndarray:
        """From numbers that were encoded without warps."""
        return self._through("forward", self.warps, numbers)

    def mapped(self, values: np.ndarray) -> np.ndarray:
        """From the values of `read` to the numbers that are fitted."""
        return self._through("forward", self.bent, values)

    def unmapped(self, numbers: np.ndarray) -> np.ndarray:
        return self._through("back", self.bent, numbers)

    def log_jacobian(self, numbers: np.ndarray) -> np.ndarray | float:
        """What each encoded row's log-density gains on its way back to the data's units."""
        return np.nansum([column.log_slope(numbers[..., place]) for place, column in self.bent.items()], 0)

    def lacking(self, values: np.ndarray) -> np.ndarray:
        """Which values are missing. A spike's zero is NaN too, but is not."""
        lacking = np.isnan(values)
        lacking[..., list(self.spikes)] = lacking[..., list(self.spikes.values())]
        return lacking

    def name_at(self, place: int) -> str | int:
        """The name of the column at this place in fitting order."""
        return self.columns[self.order[place]].name

    def read(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """The `(rows, columns)` values in fitting order. An array holds Gaussian columns and is not copied.

        A zero-inflated column has NaN for its zeros, so that they count in its hidden column alone.
        """
        if isinstance(table, pd.DataFrame):
            own = ((self.columns[i], table.iloc[:, i]) for i in self.order if i < len(self.shown))
            table = np.column_stack([KINDS[column.kind].encode(column, values) for column, values in own])
        if (infinite := np.isinf(table)).any():
            row, place = np.argwhere(infinite)[0]
            mend = "Mend it, or make it NaN to treat it as missing"
            raise RowError(int(row), f"column {self.name_at(place)!r} is infinite. {mend}.")
        for place, column in self.bent.items():
            if bounds := column.bounds:
                outside = f"outside its bounds {bounds[:2]}. Mend it, or fit with wider ones"
                column.refuse(pd.Series(table[:, place]), bounds.outside(table[:, place]), outside)
        for place, mark in self.spikes.items():
            table = np.insert(table, mark, 1 - np.abs(np.sign(table[:, place])), 1)
            table[table[:, mark] == 1, place] = np.nan
        return table

    def encode(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        return self.mapped(self.read(table))

    def write(self, values: np.ndarray) -> pd.DataFrame:
        """The inverse of `read`, for values that lack nothing."""
        own = values.T.copy()
        for place, mark in self.spikes.items():
            own[place, own[mark] == 1] = 0
        pairs = zip(self.shown, own[np.argsort(self.order)], strict=False)
        return pd.DataFrame({column.name: KINDS[column.kind].decode(column, each) for column, each in pairs})

    def entries(self) -> Iterator[tuple[int, object]]:
        """In fitting order, the position of each entry's column, and the value that it indicates or None."""
        for kind, positions in self.parts.items():
            yield from ((i, level) for i in positions for level in kind.entries(self.columns[i]))

    def stretch(self, means: np.ndarray) -> np.ndarray:
        """By how much each Gaussian column's spread grows on its way back to the data's units, at these means."""
        columns = (self.columns[i] for i in self.order[: self.continuous])
        return np.exp([-column.log_slope(own) for column, own in zip(columns, means.T, strict=True)]).T

    def moments(self, cells: tuple, centre: np.ndarray, scale: np.ndarray) -> list[Moments]:
        """For each part of one layer's cells. A bent column has its median, and its spread to first order there."""
        own = np.s_[: self.continuous]
        found = [kind.moments(part, centre[own], scale[own]) for kind, part in zip(self.parts, cells, strict=True)]
        if self.bent:
            means, covariances = found[0]
            found[0] = Moments(self.unmapped(means), stretched(covariances, self.stretch(means)))
        return found

    def describe(self, moments: list[Moments], first: bool) -> CellParameters:
        """`first` says that the cells are those of layer 1."""
        entries, owners = np.hstack([part.means for part in moments]), np.array([i for i, _ in self.entries()])
        means, probabilities = np.full((len(entries), len(self.columns)), np.nan), {}
        for position in self.order:
            column, own = self.columns[position], entries[:, owners == position]
            if (table := KINDS[column.kind].probabilities(own)) is not None:
                probabilities[column.name] = pd.DataFrame(table, columns=list(column.levels))
            means[:, position] = KINDS[column.kind].mean(column, own)
        covariances = moments[0].covariances[:, 0 if self.covariance_type == "spherical" else np.s_[:]]
        if first and self.observer.family.tied:
            covariances = covariances.mean(0)  # which differ only where a warp stretches them
        return CellParameters(means[:, : len(self.shown)], covariances if self.continuous else None, probabilities)
