"""Checked rows, ready for the driver."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mdlbench.network.blocks import Tables
from mdlbench.network.problem import Settings
from mdlbench.tables.checks import check_values
from mdlbench.tables.scaling import choose_scaling
from mdlbench.tables.schema import Schema
from mdlbench.tables.warps import Warp

_FOLDED_ROWS = 4096


def sampled(
    numbers: np.ndarray, weights: np.ndarray, size: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows and their weights; or, if there are more than `size`, so many draws by weight, and their counts."""
    if len(weights) <= size:
        return numbers, weights
    cumulative = weights.cumsum()
    marks = (np.arange(size) + random.random(size)) / size * cumulative[-1]
    chosen, counts = np.unique(np.searchsorted(cumulative, marks), return_counts=True)
    return numbers[chosen], counts.astype(float)


def _extreme(of_two: np.ufunc, numbers: np.ndarray) -> np.ndarray:
    """Of each column. NumPy's inner loop runs along a row, so a long table is first folded onto its first rows."""
    folded = numbers[:, :_FOLDED_ROWS].copy()
    for first in range(_FOLDED_ROWS, numbers.shape[1], _FOLDED_ROWS):
        more = numbers[:, first : first + _FOLDED_ROWS]
        of_two(own := folded[:, : more.shape[1]], more, out=own)
    return of_two.reduce(folded, 1)


class Training(NamedTuple):
    schema: Schema
    tables: Tables
    unit: np.ndarray  # see `Settings.unit`
    dtype: str

    @classmethod
    def of(
        cls, schema: Schema, numbers: np.ndarray, weights: np.ndarray | None, standardize: bool, dtype: str
    ) -> "Training":
        """From `(tables, rows, columns)` numbers, and `(rows,)` weights that are all positive."""
        scaling, unit = choose_scaling(schema, numbers, weights, standardize)
        lowest, highest = _extreme(np.fmin, numbers), _extreme(np.fmax, numbers)
        check_values(schema, lowest, highest, scaling.scale, dtype)
        weights = np.ones(numbers.shape[1]) if weights is None else weights
        return cls(schema, Tables(numbers, weights[None], scaling, lowest != highest), unit, dtype)

    def warped(self, warps: dict[int, Warp], standardize: bool) -> "Training":
        """The same rows, which must not be warped yet, under these warps."""
        schema, (weights,) = self.schema.with_warps(warps), self.tables.weights
        numbers = schema.warped(self.tables.numbers)
        return Training.of(schema, numbers, None if (weights == 1).all() else weights, standardize, self.dtype)

    def some(self, rows: np.ndarray | slice) -> "Training":
        """Some rows, in the same units."""
        return self._replace(tables=self.tables.some(rows))

    @property
    def rows(self) -> int:
        return self.tables.numbers.shape[1]

    def settings(
        self, seeds: np.ndarray, cells: ArrayLike, strength: ArrayLike, max_iter: int, **reals: float
    ) -> Settings:
        """For a fit from each seed. `cells` and `strength` are for all of them, or have a row for each."""

        def each(value: ArrayLike, dtype: str = self.dtype, *shape: int) -> np.ndarray:
            return np.full((len(seeds), *shape), value, dtype)

        return Settings(
            seed=each(seeds, "int64"),
            cells=each(cells, "int64", np.shape(cells)[-1]),
            strength=each(strength, self.dtype, 2),
            unit=each(self.unit, self.dtype, self.unit.shape[1]),
            max_iter=each(max_iter, "int64"),
            **{name: each(value) for name, value in reals.items()},  # type: ignore[arg-type]
        )
