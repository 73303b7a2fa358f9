"""The base of families whose columns are independent within a cell, and fixed by their means: Poisson, Bernoulli…"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mdlbench.arrays import Array, matmul, namespace, ratio
from mdlbench.families.base.family import IMPOSSIBLE_CELLS, EStep, Family, Moments, Sums
from mdlbench.families.base.geometry import Cells
from mdlbench.families.base.rows import Rows, blur_floor
from mdlbench.families.base.totals import Totals, TotalsConjugate

_LARGEST_AUTO_BLUR = 0.2


def interior(values: Array) -> Array:
    """Keep a probability or a rate above zero, where θ is finite."""
    xp = namespace(values)
    return xp.maximum(values, xp.finfo(values.dtype).eps)


@dataclass(frozen=True, kw_only=True)
class Independent(Family):
    """A cell is its `(..., entries)` means η. By default each column is one entry, and t(x) is x.

    A subclass writes the abstract methods below, with `sample` and `numpyro_form`. It also writes `log_base` if the
    density has a factor that depends on x alone, and `inside` if a mean has an upper limit, as `Bernoulli` does.

    The blur is a `(fits,)` share of each row. It is affine, so it is applied to sums, and all fits share their t(x).
    """

    # The share of the whole table that each cell starts with: a probability that starts at zero would stay there.
    start_softening: ClassVar[float] = 0.1

    @abstractmethod
    def natural_from_means(self, means: Array) -> Array:
        """θ, for each entry."""

    @abstractmethod
    def means_from_natural(self, natural: Array) -> Array: ...

    @abstractmethod
    def column_partitions(self, natural: Array) -> Array:
        """`(..., columns)`: each column's term of the log-partition function ψ."""

    @abstractmethod
    def variances(self, means: Array) -> Array:
        """The variance of each entry."""

    @abstractmethod
    def blurring(self, blur: Array) -> tuple[Array | float, Array]:
        """Return `(keep, add)`. The blur moves a value off the boundary of the family, to `keep · t(x) + add`.

        The blur is a share between 0 and 1. Values are not scaled, so `add` is in the data's units: counts take
        `(1, blur / 2)`, and values with an upper limit take `(1 − blur, blur · middle)`.
        """

    def log_base(self, values: Array) -> Array | None:
        """The logarithm of the base measure at each value, which scores need to be normalised. None means 0."""
        return None

    def inside(self, means: Array) -> Array:
        """Move means that rounding has pushed out of the family back into it. By default they need only be positive."""
        return interior(means)

    def best_guess(self, means: Array) -> Array:
        """The `(..., columns)` values to impute, from the means of their entries."""
        return means

    def to_points(self, means: Array) -> Array:
        """Map means, or t(x), to the `(..., features)` space in which k-means starts a fit."""
        return means

    def log_normaliser(self, count: Array, total: Array) -> Array:
        """`(..., columns)`: the logarithm of the integral over θ of `exp(θ · total − count · ψ(θ))`.

        This is Laplace's approximation, which a family may replace by the exact integral.
        """
        means = total / count
        natural = self.natural_from_means(means)
        at_peak = natural * total - count * self.column_partitions(natural)
        return at_peak - namespace(means).log(count * self.variances(means) / (2 * np.pi)) / 2

    def usual_strength(self, means: Array) -> Array:
        """`(fits, columns)`: so many rows that a prior's standard deviation is about its mean."""
        return self.variances(means) / means**2

    def predictive(self, cells: Cells, total: Array) -> Cells:
        """The distribution of a new row, if the cells are the means of a posterior with this total of t(x)."""
        return cells

    # A family with several entries for a column overrides these four.

    @property
    def entry_count(self) -> int:
        return self.width

    def statistic(self, values: Array) -> Array:
        """t(x), from `(..., columns)` to `(..., entries)`."""
        return values

    def by_entry(self, columns: Array) -> Array:
        """Repeat each column's value for each of its entries."""
        return columns

    def by_column(self, entries: Array) -> Array:
        """Sum each column's entries."""
        return entries

    # A family whose cells hold more than their means overrides these two.

    def expectation(self, cells: Cells) -> Array:
        return cells

    def cells_from_means(self, means: Array) -> Cells:
        return means

    # The rest follows.

    @property
    def dimension(self) -> int:
        return self.width

    def natural(self, cells: Cells) -> Array:
        return self.natural_from_means(self.expectation(cells))

    def from_natural(self, natural: Array) -> Cells:
        return self.cells_from_means(self.means_from_natural(natural))

    def from_expectation(self, expectation: Array) -> Cells:
        return self.cells_from_means(self.inside(expectation))

    def inner(self, natural: Array, expectation: Array) -> Array:
        return (natural * expectation).sum(-1)

    def log_partition(self, natural: Array) -> Array:
        return self.column_partitions(natural).sum(-1)

    def negative_entropy(self, expectation: Array) -> Array:
        natural = self.natural_from_means(expectation)
        return self.inner(natural, expectation) - self.log_partition(natural)

    def metric_product(self, cells: Cells, vector: Array) -> Array:
        return self.variances(self.expectation(cells)) * vector

    def log_metric_determinant(self, cells: Cells) -> Array:
        variances = self.variances(self.expectation(cells))
        return namespace(variances).log(interior(variances)).sum(-1)

    def _features(self, rows: Rows) -> Array:
        """`(fits, rows, entries)` of t(x), with zeros where missing."""
        xp = namespace(rows.values)
        features = self.statistic(rows.values.mT)
        return features if rows.missing is None else xp.where(xp.isnan(features), 0, features)

    def e_step(self, rows: Rows, cells: Cells, offset: Array, blur: Array | None) -> EStep:
        xp = namespace(offset)
        features = self._features(rows)
        natural = self.natural(cells)
        keep, add = (1.0, 0.0) if blur is None else self.blurring(blur[:, None, None])
        column_constants = self.by_column(natural * add) - self.column_partitions(natural)
        scores = matmul(natural * keep, features.mT)
        scores += offset[..., None] + rows.sum_observed(column_constants)
        if blur is None and (log_base := self.log_base(rows.values)) is not None:
            scores += xp.where(xp.isnan(log_base), 0, log_base).sum(-2, keepdims=True)

        def collect(responsibilities: Array) -> Array:
            sums = keep * matmul(responsibilities, features) + add * responsibilities.sum(-1, keepdims=True)
            if rows.missing is None:
                return sums
            # A missing value counts as the cell's own mean, with no blur.
            return sums + (self.expectation(cells) - add) * self.by_entry(rows.missing_mass(responsibilities))

        return EStep(scores, collect)

    def m_step(self, sums: Sums, mass: Array, cells: Cells, blur: Array) -> Cells:
        return self.from_expectation(sums / mass[..., None])

    def conjugate(self, mass: Array, cells: Cells) -> TotalsConjugate:
        return TotalsConjugate(self, mass, cells)

    def belief_from(self, arrays: Sequence[np.ndarray]) -> Totals:
        return Totals(*arrays)

    def fill(self, rows: Rows, cells: Cells, responsibilities: Array) -> Array:
        return self.best_guess(matmul(responsibilities.mT, self.expectation(cells))).mT

    def moved_alike(self, cells: Cells, start: Cells, end: Cells, share: float) -> Cells:
        return self.from_natural(self.natural(cells) + share * (self.natural(end) - self.natural(start)))

    def scale_blur(self, blur: Array, factors: Array) -> Array:
        return blur * factors.mean(-1)

    def fade_blur(self, blur: Array, share: float) -> Array:
        return namespace(blur).maximum(blur * share, blur_floor(blur))

    def embed(self, values: Array) -> Array:
        xp = namespace(values)
        points = self.to_points(self.statistic(values.mT))
        return xp.where(self.by_entry(xp.isnan(values.mT)), xp.nan, points).mT

    def locate(self, cells: Cells) -> Array:
        return self.to_points(self.expectation(cells))

    def start(self, rows: Rows, responsibilities: Array, blur: Array, soften: bool) -> tuple[Cells, Array]:
        xp = namespace(responsibilities)
        mass = responsibilities.sum(-1, keepdims=True)
        cells_used = (mass > 0).sum(-2, keepdims=True, dtype=responsibilities.dtype)
        # "auto" is worth one row, spread over all values, in a cell of average size.
        one_row = xp.minimum(cells_used[:, 0, 0, 0] / mass[:, 0].sum((1, 2)), _LARGEST_AUTO_BLUR)
        blur = xp.maximum(xp.where(xp.isnan(blur), one_row, blur), blur_floor(responsibilities))

        if rows.missing is not None:
            mass = self.by_entry(matmul(responsibilities, rows.observed()[:, None].mT))
        totals = matmul(responsibilities, self._features(rows)[:, None])
        table_mass, table_totals = mass.sum(-2, keepdims=True), totals.sum(-2, keepdims=True)
        softening = self.start_softening * soften
        mass = (1 - softening) * mass + softening * table_mass / cells_used
        totals = (1 - softening) * totals + softening * table_totals / cells_used
        # The table stands in wherever a cell has no observed value of a column.
        means = ratio(totals, mass, ratio(table_totals, table_mass))
        keep, add = self.blurring(blur[:, None, None, None])
        return self.from_expectation(keep * means + add), blur

    def moments(self, cells: Cells, centre: np.ndarray, scale: np.ndarray) -> Moments:
        means = self.expectation(cells)
        return Moments(means, self.variances(means))

    def to_arrays(self, cells: Cells) -> dict[str, np.ndarray | None]:
        return {self.name: self.expectation(cells)}

    def from_arrays(self, arrays: Mapping[str, np.ndarray]) -> Cells:
        return self.cells_from_means(arrays[self.name])

    def fault(self, cells: Cells, count: int, is_first_layer: bool) -> str | None:
        means = self.expectation(cells)
        if means.shape != (count, self.entry_count):
            return IMPOSSIBLE_CELLS
        return None if np.allclose(self.inside(means), means, rtol=1e-5, atol=1e-12) else IMPOSSIBLE_CELLS
