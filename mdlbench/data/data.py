"""The one record of rows that every fit takes."""

from dataclasses import dataclass, replace

import numpy as np

from mdlbench.arrays import trees
from mdlbench.data.checks import check_values
from mdlbench.data.scaling import Scaling, choose_scaling
from mdlbench.data.schema import Schema
from mdlbench.families.base.warp import Warp

_NUMBERS_AT_A_TIME = 2**17
_FOLDED_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Data:
    """One table for all the fits of a batch, or an equally large table for each."""

    schema: Schema
    numbers: np.ndarray  # (tables, rows, columns), as `Schema.encode` gives them
    weights: np.ndarray  # (fits or 1, rows): how many times each row counts
    scaling: Scaling  # (tables, columns): from the numbers to the scaled units in which cells are fitted
    unit_variance: np.ndarray  # (tables, columns): a standardised column's variance, in the scaled units
    varying: np.ndarray  # (tables, columns): whether a column has more than one value
    standardize: bool

    @classmethod
    def of(
        cls,
        schema: Schema,
        numbers: np.ndarray,
        weights: np.ndarray | None = None,
        standardize: bool = True,
        dtype: str = "float64",
    ) -> "Data":
        """Choose the scaling of `(tables, rows, columns)` numbers, and check that they can be fitted in `dtype`.

        The `(rows,)` weights must all be positive.
        """
        scaling, unit_variance = choose_scaling(schema, numbers, weights, standardize)
        lowest, highest = _extreme(np.fmin, numbers), _extreme(np.fmax, numbers)
        check_values(schema, lowest, highest, scaling.scale, dtype)
        weights = np.ones(numbers.shape[1]) if weights is None else weights
        return cls(schema, numbers, weights[None], scaling, unit_variance, lowest != highest, standardize)

    @property
    def rows(self) -> int:
        return self.numbers.shape[1]

    @property
    def row_weights(self) -> np.ndarray:
        """The `(rows,)` weights, where all fits share them."""
        (weights,) = self.weights
        return weights

    @property
    def rows_at_a_time(self) -> int:
        """So many rows that a copy of them stays in the cache."""
        return max(_NUMBERS_AT_A_TIME // self.numbers[:, 0].size, 128)

    def take(self, rows: np.ndarray | slice) -> "Data":
        """Some of the rows, in the same units."""
        return replace(self, numbers=self.numbers[:, rows], weights=self.weights[:, rows])

    def take_columns(self, is_kept: np.ndarray) -> "Data":
        """The columns that are flagged by place, in the same units."""
        if is_kept.all():
            return self
        pairs = zip(self.schema.columns, self.schema.places, strict=True)
        schema = replace(self.schema, columns=tuple(column for column, place in pairs if is_kept[place]))
        arrays = self.numbers, self.scaling, self.unit_variance, self.varying
        numbers, scaling, unit_variance, varying = trees.apply(lambda array: array.compress(is_kept, -1), arrays)
        return Data(schema, numbers, self.weights, scaling, unit_variance, varying, self.standardize)

    def with_covariance_type(self, covariance_type: str) -> "Data":
        """The same rows in the same units, for cells of this type."""
        return replace(self, schema=replace(self.schema, covariance_type=covariance_type))

    def with_rows(self, numbers: np.ndarray, weights: np.ndarray) -> "Data":
        """Other `(rows, columns)` numbers with their `(rows,)` weights, in the same units."""
        return replace(self, numbers=numbers[None], weights=weights[None])

    def reweighted(self, weights: np.ndarray) -> "Data":
        """The same rows, with these `(fits, rows)` weights."""
        return replace(self, weights=weights)

    def rescaled(self) -> "Data":
        """The same rows, in units that are chosen anew for them."""
        weights = None if (self.weights == 1).all() else self.row_weights
        return Data.of(self.schema, self.numbers, weights, self.standardize)

    def warped(self, warps: dict[int, Warp]) -> "Data":
        """The same rows, which must not be warped yet, under these warps."""
        if not warps:
            return self
        schema = self.schema.with_warps(warps)
        return replace(self, schema=schema, numbers=schema.warp(self.numbers)).rescaled()

    def at_most(self, size: int, random: np.random.Generator) -> "Data":
        """All the rows; or, if there are more than `size`, so many draws by weight, weighted by their counts."""
        if self.rows <= size:
            return self
        cumulative = self.row_weights.cumsum()
        marks = (np.arange(size) + random.random(size)) / size * cumulative[-1]
        chosen, counts = np.unique(np.searchsorted(cumulative, marks), return_counts=True)
        return self.with_rows(self.numbers[0, chosen], counts.astype(float))


def _extreme(of_two: np.ufunc, numbers: np.ndarray) -> np.ndarray:
    """Reduce each column. NumPy's inner loop runs along a row, so a long table is first folded onto its first rows."""
    folded = numbers[:, :_FOLDED_ROWS].copy()
    for first in range(_FOLDED_ROWS, numbers.shape[1], _FOLDED_ROWS):
        more = numbers[:, first : first + _FOLDED_ROWS]
        target = folded[:, : more.shape[1]]
        of_two(target, more, out=target)
    return of_two.reduce(np.ascontiguousarray(folded.mT), 2)
