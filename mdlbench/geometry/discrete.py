"""What families of independent discrete columns share. A cell is its own η, a flat vector."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from mdlbench.arrays import Array, matmul, namespace, ratio
from mdlbench.geometry.family import Family
from mdlbench.geometry.observer import Observation, Observer, Rows, blur_floor, fill_empty

_LARGEST_AUTO_BLUR = 0.2


@dataclass(frozen=True, kw_only=True)
class Discrete(Family):
    """The defaults are for families with one entry of η for each column."""

    # The share of the whole table that each cell starts with: a probability that starts at zero would stay there.
    start_softening: ClassVar[float] = 0.1

    @property
    def dimension(self) -> int:
        return self.width

    @abstractmethod
    def column_partitions(self, natural: Array) -> Array:
        """Each column's term of ψ."""

    @abstractmethod
    def blurring(self, blur: Array) -> tuple[Array | float, Array]:
        """`(keep, add)`: an observation is moved off the boundary of the family, to `keep · t(x) + add`."""

    def by_entry(self, columns: Array) -> Array:
        """Each column's value, for each of its entries."""
        return columns

    def by_column(self, entries: Array) -> Array:
        """The sum of each column's entries."""
        return entries

    def statistic(self, rows: Array) -> Array:
        """t(x), with the columns on the last axis."""
        return rows

    def typical(self, cells: Array) -> Array:
        """The row to impute: the mean, or the mode of a category."""
        return cells

    def locate(self, cells: Array) -> Array:
        """Points for k-means."""
        return cells

    def log_base(self, rows: Array) -> Array | None:
        """The log of the base measure at each value, unless it is 0 everywhere."""
        return None

    def expectation(self, cells: Array) -> Array:
        return cells

    def inner(self, natural: Array, expectation: Array) -> Array:
        return (natural * expectation).sum(-1)

    def log_partition(self, natural: Array) -> Array:
        return self.column_partitions(natural).sum(-1)

    def negative_entropy(self, expectation: Array) -> Array:
        natural = self.natural(expectation)
        return self.inner(natural, expectation) - self.log_partition(natural)


@dataclass(frozen=True)
class DiscreteObserver(Observer):
    """The blur is a `(fits,)` share. It is affine, so it acts on cells and sums, and all fits share their t(x)."""

    family: Discrete

    def _features(self, rows: Rows) -> Array:
        """`(fits, rows, entries)` of t(x), with zeros where missing."""
        xp, features = namespace(rows.values), self.family.statistic(rows.values.mT)
        return features if rows.gaps is None else xp.where(xp.isnan(features), 0, features)

    def observe(self, rows: Rows, cells: Array, offset: Array, blur: Array | None) -> Observation:
        xp, family, features, natural = namespace(cells), self.family, self._features(rows), self.family.natural(cells)
        keep, add = (1.0, 0.0) if blur is None else family.blurring(blur[:, None, None])
        scores = matmul(natural * keep, features.mT)
        scores += offset[..., None] + rows.over_seen(
            family.by_column(natural * add) - family.column_partitions(natural)
        )
        if blur is None and (base := family.log_base(rows.values)) is not None:
            scores += xp.where(xp.isnan(base), 0, base).sum(-2, keepdims=True)

        def collect(links: Array) -> Array:
            sums = keep * matmul(links, features) + add * links.sum(-1, keepdims=True)
            return sums if rows.gaps is None else sums + (cells - add) * family.by_entry(rows.absent(links))

        return Observation(scores, collect)

    def estimate(self, sums: Array, mass: Array, cells: Array, blur: Array) -> Array:
        return self.family.from_expectation(sums / mass[..., None])

    def fill(self, rows: Rows, cells: Array, posterior: Array) -> Array:
        return self.family.typical(matmul(posterior.mT, cells)).mT

    def lessened(self, blur: Array, shares: Array) -> Array:
        return blur * shares.mean(-1)

    def faded(self, blur: Array, share: float) -> Array:
        return namespace(blur).maximum(blur * share, blur_floor(blur))

    def embed(self, values: Array) -> Array:
        xp, points = namespace(values), self.family.locate(self.family.statistic(values.mT))
        return xp.where(self.family.by_entry(xp.isnan(values.mT)), xp.nan, points).mT

    def locate(self, cells: Array) -> Array:
        return self.family.locate(cells)

    def begin(self, rows: Rows, links: Array, blur: Array, soften: bool) -> tuple[Array, Array]:
        xp, whole = namespace(links), links.sum(-2, keepdims=True)
        used = (links.sum(-1, keepdims=True) > 0).sum(-2, keepdims=True, dtype=links.dtype)
        # "auto" is worth one row, spread over all values, in a cell of average size.
        one_row = xp.minimum(used[:, 0, 0, 0] / whole[:, 0, 0].sum(-1), _LARGEST_AUTO_BLUR)
        blur = xp.maximum(xp.where(xp.isnan(blur), one_row, blur), blur_floor(links))
        if soften and (share := self.family.start_softening):
            links = (1 - share) * links + share * whole / used
        links = xp.concat([fill_empty(links), whole], axis=-2)
        mass = self.family.by_entry(matmul(links, rows.seen()[:, None].mT))
        means = ratio(matmul(links, self._features(rows)[:, None]), mass)
        keep, add = self.family.blurring(blur[:, None, None, None])
        means = xp.where(mass > 0, means, means[..., -1:, :])[..., :-1, :]
        return self.family.from_expectation(keep * means + add), blur


def interior(values: Array) -> Array:
    """Keep a probability or a rate above zero, where θ is finite."""
    xp = namespace(values)
    return xp.maximum(values, xp.finfo(values.dtype).eps)
