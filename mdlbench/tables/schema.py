"""The map between a user's table and the numbers that a family is fitted on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.errors import RowError
from mdlbench.geometry.product import ProductObserver
from mdlbench.tables.kinds import KINDS, Column, ColumnKind, Moments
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
        groups = self.parts.items()
        return ProductObserver.of(
            *(kind.observer([self.columns[i] for i in at], self.covariance_type) for kind, at in groups)
        )

    @cached_property
    def warps(self) -> dict[int, Warp]:
        """By place in fitting order."""
        return {place: warp for place, i in enumerate(self.order) if (warp := self.columns[i].warp)}

    def with_warps(self, warps: dict[int, Warp]) -> "Schema":
        places = np.argsort(self.order)
        columns = (replace(column, warp=warps.get(place)) for column, place in zip(self.columns, places, strict=True))
        return Schema(tuple(columns), self.covariance_type)

    def _through_warps(self, function: Callable[[Warp, np.ndarray], np.ndarray], numbers: np.ndarray) -> np.ndarray:
        numbers = numbers.astype(float) if self.warps else numbers
        for place, warp in self.warps.items():
            numbers[..., place] = function(warp, numbers[..., place])
        return numbers

    def warped(self, numbers: np.ndarray) -> np.ndarray:
        return self._through_warps(Warp.forward, numbers)

    def unwarped(self, numbers: np.ndarray) -> np.ndarray:
        return self._through_warps(Warp.back, numbers)

    def log_jacobian(self, numbers: np.ndarray) -> np.ndarray | float:
        """What each encoded row's log-density gains on its way back to the data's units."""
        return np.nansum([warp.log_slope(numbers[..., place]) for place, warp in self.warps.items()], 0)

    def name_at(self, place: int) -> str | int:
        """The name of the column at this place in fitting order."""
        return self.columns[self.order[place]].name

    def encode(self, table: np.ndarray | pd.DataFrame) -> np.ndarray:
        """The `(rows, columns)` numbers in fitting order. An array holds Gaussian columns and is not copied."""
        if isinstance(table, pd.DataFrame):
            groups = self.parts.items()
            table = np.column_stack([kind.encode(self.columns[i], table.iloc[:, i]) for kind, at in groups for i in at])
        if (infinite := np.isinf(table)).any():
            row, place = np.argwhere(infinite)[0]
            mend = "Mend it, or make it NaN to treat it as missing"
            raise RowError(int(row), f"column {self.name_at(place)!r} is infinite. {mend}.")
        return self.warped(table)

    def decode(self, numbers: np.ndarray) -> pd.DataFrame:
        pairs = zip(self.columns, self.unwarped(numbers).T[np.argsort(self.order)], strict=True)
        return pd.DataFrame({column.name: KINDS[column.kind].decode(column, own) for column, own in pairs})

    def entries(self) -> Iterator[tuple[int, object]]:
        """In fitting order, the position of each entry's column, and the value that it indicates or None."""
        for kind, positions in self.parts.items():
            yield from ((i, level) for i in positions for level in kind.entries(self.columns[i]))

    def moments(self, cells: tuple, centre: np.ndarray, scale: np.ndarray) -> list[Moments]:
        """For each part of one layer's cells. A warped column has its median, and its spread to first order there."""
        own = np.s_[: self.continuous]
        found = [kind.moments(part, centre[own], scale[own]) for kind, part in zip(self.parts, cells, strict=True)]
        if self.warps:
            (means, covariances), stretch = found[0], np.ones_like(found[0].means)
            for place, warp in self.warps.items():
                stretch[:, place] = np.exp(-warp.log_slope(means[:, place]))
            stretch = stretch[:, None] * stretch[..., None] if covariances.ndim == 3 else stretch**2
            found[0] = Moments(self.unwarped(means), covariances * stretch)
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
        return CellParameters(means, covariances if self.continuous else None, probabilities)
