"""What Gaussians share, whatever the structure of their covariance."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, matmul, namespace, trees
from mdlbench.geometry.family import Family, Pull

LOG_2PI = math.log(2 * math.pi)
Pair = tuple[Array, Array]


class Normal(NamedTuple):
    """Gaussian cells. Kept as mean and covariance, since η cancels when they are tight and far out."""

    mean: Array
    covariance: Array
    inverse: Pair | None = None  # once prepared: the precision, and the log-determinant of the covariance
    whitener: Array | None = None
    loadings: Array | None = None  # (…, factors, columns) W, if the covariance is that of the noise beside WᵀW

    def widened(self, factors: Array) -> "Normal":
        """With each cell's whole covariance multiplied."""
        return Normal(
            self.mean, trees.scale(factors, self.covariance), loadings=trees.scale(factors**0.5, self.loadings)
        )


@dataclass(frozen=True, kw_only=True)
class Gaussian(Family):
    """`θ = (Σ⁻¹μ, −Σ⁻¹/2)` and `η = (μ, Σ + μμᵀ)`. A subclass supplies the algebra of Σ."""

    tied: bool = False  # whether the cells of layer 1 share one Σ

    @property
    def shared_dimension(self) -> int:
        return (self.dimension - self.width) * self.tied

    @abstractmethod
    def outer(self, first: Array, second: Array) -> Array:
        """The matrix of this structure that is nearest to the vectors' outer product."""

    @abstractmethod
    def from_variances(self, variances: Array) -> Array: ...

    @abstractmethod
    def variances(self, covariance: Array) -> Array: ...

    @abstractmethod
    def apply(self, matrix: Array, vector: Array) -> Array: ...

    @abstractmethod
    def compose(self, first: Array, second: Array) -> Array:
        """The product of two matrices."""

    @abstractmethod
    def trace(self, first: Array, second: Array) -> Array:
        """The trace of that product."""

    @abstractmethod
    def invert(self, matrix: Array) -> Pair:
        """The inverse, and the log-determinant of the matrix itself."""

    @abstractmethod
    def root(self, covariance: Array) -> Array:
        """The matrix that gives standard normal noise this covariance."""

    @abstractmethod
    def balance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        """The covariance of the symmetrised centroid for a fixed mean."""

    def inverse(self, cells: Normal) -> Pair:
        return cells.inverse or self.invert(cells.covariance)

    def prepare(self, cells: Normal) -> Normal:
        return cells._replace(inverse=self.inverse(cells))

    def bare(self, cells: Normal) -> Normal:
        return Normal(cells.mean, cells.covariance, loadings=cells.loadings)

    def natural(self, cells: Normal) -> Pair:
        precision, _ = self.inverse(cells)
        return self.apply(precision, cells.mean), precision * -0.5

    def expectation(self, cells: Normal) -> Pair:
        return cells.mean, cells.covariance + self.outer(cells.mean, cells.mean)

    def from_natural(self, natural: Pair) -> Normal:
        covariance, _ = self.invert(-2 * natural[1])
        return Normal(self.apply(covariance, natural[0]), covariance)

    def from_expectation(self, expectation: Pair) -> Normal:
        mean, second = expectation
        return Normal(mean, second - self.outer(mean, mean))

    def inner(self, natural: Pair, expectation: Pair) -> Array:
        return (natural[0] * expectation[0]).sum(-1) + self.trace(natural[1], expectation[1])

    def log_partition(self, natural: Pair) -> Array:
        covariance, log_det = self.invert(-2 * natural[1])
        return ((natural[0] * self.apply(covariance, natural[0])).sum(-1) - log_det + self.width * LOG_2PI) / 2

    def negative_entropy(self, expectation: Pair) -> Array:
        return -(self.inverse(self.from_expectation(expectation))[1] + self.width * (1 + LOG_2PI)) / 2

    def metric_product(self, cells: Normal, vector: Pair) -> Pair:
        mean, covariance = cells[:2]
        shift = self.apply(covariance, vector[0] + 2 * self.apply(vector[1], mean))
        stretch = 2 * self.compose(covariance, self.compose(vector[1], covariance))
        return shift, stretch + self.outer(shift, mean) + self.outer(mean, shift)

    def shape_divergence(self, first: Normal, second: Normal) -> Array:
        """The divergence with both means at zero."""
        precision, log_det = self.inverse(second)
        return (self.trace(precision, first.covariance) - self.width + log_det - self.inverse(first)[1]) / 2

    def divergence(self, first: Normal, second: Normal) -> Array:
        gap, second = first.mean - second.mean, self.prepare(second)
        return self.shape_divergence(first, second) + (gap * self.apply(self.inverse(second)[0], gap)).sum(-1) / 2

    def pool(self, cells: Normal, shares: Array) -> Normal:
        mean = matmul(shares, cells.mean)
        gaps = cells.mean[..., None, :, :] - mean[..., None, :]
        between = trees.scale(shares, self.outer(gaps, gaps)).sum(shares.ndim - 1)
        pooled = trees.mix(shares, cells.covariance) + between
        # Cells 10⁸ s.d. apart on one line would pool to a matrix that rounding has made singular.
        return Normal(mean, pooled + self.from_variances(256 * np.finfo(mean.dtype).eps * self.variances(pooled)))

    def exact_centroid(self, pull: Pull, cells: Normal) -> Normal:
        """The exact mean for the present covariance, then the exact covariance for that mean."""
        left_weight, left, right_weight, right = pull
        parent = -2 * right[1]
        stiffness = trees.scale(left_weight, self.inverse(cells)[0]) + trees.scale(right_weight, parent)
        force = trees.scale(right_weight, right[0] - self.apply(parent, left.mean))
        shift = self.apply(self.invert(stiffness)[0], force)
        scatter = left.covariance + self.outer(shift, shift)
        moved = Normal(
            left.mean + shift, self.balance(left_weight[..., None], scatter, right_weight[..., None], parent)
        )
        return trees.select(right_weight > 0, moved, left)

    def share(self, cells: Normal, mass: Array) -> Normal:
        if not self.tied:
            return cells
        shared = trees.mix((mass / mass.sum(-1, keepdims=True))[:, None], cells.covariance)
        return Normal(cells.mean, namespace(mass).broadcast_to(shared, cells.covariance.shape))

    def sample(self, random: np.random.Generator, cell: Normal, count: int) -> np.ndarray:
        return cell.mean + self.apply(self.root(cell.covariance), random.standard_normal((count, self.width)))


def balanced_variance(left_weight: Array, scatter: Array, right_weight: Array) -> Array:
    """The positive root z of `wR z² + (wL − wR) z − wL t = 0`, in the form that does not cancel."""
    xp, excess = namespace(scatter), left_weight - right_weight
    root = xp.sqrt(excess * excess + 4 * left_weight * right_weight * scatter)
    above = xp.where(excess > 0, 2 * left_weight * scatter, root - excess)
    return above / xp.where(excess > 0, root + excess, 2 * right_weight)
