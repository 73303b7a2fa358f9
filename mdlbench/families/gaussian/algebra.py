"""The geometry of Gaussians, whatever the structure of their covariance."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import Array, matmul, namespace, trees
from mdlbench.families.base.geometry import Geometry, Pull
from mdlbench.families.gaussian.normal import LOG_2PI, Normal, Pair

FEWEST_ROWS = 1e-3  # keeps a root finite where no cell has a second row


@dataclass(frozen=True, kw_only=True)
class GaussianGeometry(Geometry):
    """`θ = (Σ⁻¹μ, −Σ⁻¹/2)` and `η = (μ, Σ + μμᵀ)`. A subclass supplies the algebra of its kind of matrix."""

    row_parameters = ("loadings", "dof")

    tied: bool = False  # whether the cells of layer 1 share one covariance

    @abstractmethod
    def outer(self, first: Array, second: Array) -> Array:
        """The matrix of this structure that is nearest to the vectors' outer product."""

    @abstractmethod
    def from_variances(self, variances: Array) -> Array:
        """The matrix of this structure that is nearest to a diagonal one."""

    @abstractmethod
    def variances(self, covariance: Array) -> Array:
        """The diagonal of a matrix."""

    @abstractmethod
    def apply(self, matrix: Array, vector: Array) -> Array:
        """The product of a matrix and a vector."""

    @abstractmethod
    def compose(self, first: Array, second: Array) -> Array:
        """The product of two matrices."""

    @abstractmethod
    def trace(self, first: Array, second: Array) -> Array:
        """The trace of the product of two matrices."""

    @abstractmethod
    def invert(self, matrix: Array) -> Pair:
        """The inverse, and the log-determinant of the matrix itself."""

    @abstractmethod
    def root(self, covariance: Array) -> Array:
        """The matrix that gives standard normal noise this covariance."""

    @abstractmethod
    def centroid_covariance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        """The covariance that solves a `Pull` for a fixed mean, from the left's scatter and the right's precision."""

    @abstractmethod
    def log_gamma(self, values: Array) -> Array:
        """The logarithm of the gamma function in the normaliser of this structure's inverse Wishart."""

    @property
    def extra_dof(self) -> int:
        """How many more degrees of freedom an inverse Wishart has than the Student t of a row from it."""
        return 0

    def root_covariance(self, count: Array, scatter: Array, dof: Array) -> Array:
        """The `(fits, 1)` diagonal centre of a prior with `dof`, for `(fits, cells)` scatters of so many rows."""
        return trees.scale(1 / (count.sum(1, keepdims=True) + FEWEST_ROWS), scatter.sum(1, keepdims=True))

    def invert_anywhere(self, matrix: Array) -> Pair:
        """`invert`, where JAX may run it beside another inversion."""
        return self.invert(matrix)

    def log_determinant_of(self, matrix: Array) -> Array:
        return self.invert(matrix)[1]

    def transposed(self, matrix: Array) -> Array:
        return matrix

    def symmetrised(self, matrix: Array) -> Array:
        """A product that should be symmetric, without its rounding errors."""
        return matrix

    def inverse(self, cells: Normal) -> Pair:
        return cells.inverse or self.invert(cells.covariance)

    def precision(self, cells: Normal) -> Array:
        return self.inverse(cells)[0]

    def log_determinant(self, cells: Normal) -> Array:
        return self.inverse(cells)[1]

    def prepare(self, cells: Normal) -> Normal:
        return cells._replace(inverse=self.inverse(cells))

    def bare(self, cells: Normal) -> Normal:
        return cells._replace(inverse=None, whitener=None)

    def natural(self, cells: Normal) -> Pair:
        precision = self.precision(cells)
        return self.apply(precision, cells.mean), precision * -0.5

    def expectation(self, cells: Normal) -> Pair:
        return cells.mean, cells.covariance + self.outer(cells.mean, cells.mean)

    def from_natural(self, natural: Pair) -> Normal:
        linear, quadratic = natural
        covariance, _ = self.invert(-2 * quadratic)
        return Normal(self.apply(covariance, linear), covariance)

    def from_expectation(self, expectation: Pair) -> Normal:
        mean, second_moment = expectation
        return Normal(mean, second_moment - self.outer(mean, mean))

    def inner(self, natural: Pair, expectation: Pair) -> Array:
        return (natural[0] * expectation[0]).sum(-1) + self.trace(natural[1], expectation[1])

    def log_partition(self, natural: Pair) -> Array:
        linear, quadratic = natural
        covariance, log_det_precision = self.invert(-2 * quadratic)
        return ((linear * self.apply(covariance, linear)).sum(-1) - log_det_precision + self.width * LOG_2PI) / 2

    def negative_entropy(self, expectation: Pair) -> Array:
        return -(self.log_determinant(self.from_expectation(expectation)) + self.width * (1 + LOG_2PI)) / 2

    def metric_product(self, cells: Normal, vector: Pair) -> Pair:
        mean, covariance = cells.mean, cells.covariance
        shift = self.apply(covariance, vector[0] + 2 * self.apply(vector[1], mean))
        stretch = 2 * self.compose(covariance, self.compose(vector[1], covariance))
        return shift, stretch + self.outer(shift, mean) + self.outer(mean, shift)

    def shape_divergence(self, first: Normal, second: Normal) -> Array:
        """The divergence with both means at zero."""
        precision, log_det = self.inverse(second)
        return (self.trace(precision, first.covariance) - self.width + log_det - self.log_determinant(first)) / 2

    def divergence(self, first: Normal, second: Normal) -> Array:
        second = self.prepare(second)
        offset = first.mean - second.mean
        distance = (offset * self.apply(self.precision(second), offset)).sum(-1)
        return self.shape_divergence(first, second) + distance / 2

    def pool(self, cells: Normal, shares: Array) -> Normal:
        mean = matmul(shares, cells.mean)
        offsets = cells.mean[..., None, :, :] - mean[..., None, :]
        between = trees.scale(shares, self.outer(offsets, offsets)).sum(shares.ndim - 1)
        pooled = trees.mix(shares, cells.covariance) + between
        # Cells 10⁸ s.d. apart on one line would pool to a matrix that rounding has made singular.
        ridge = self.from_variances(256 * np.finfo(mean.dtype).eps * self.variances(pooled))
        return Normal(mean, pooled + ridge)

    def share(self, cells: Normal, mass: Array) -> Normal:
        """If cells are tied, give them all their mean covariance."""
        if not self.tied:
            return cells
        shared = trees.mix((mass / mass.sum(-1, keepdims=True))[:, None], cells.covariance)
        return Normal(cells.mean, namespace(mass).broadcast_to(shared, cells.covariance.shape))

    def exact_centroid(self, pull: Pull, cells: Normal) -> Normal:
        """Solve for the mean at the present covariance, and then for the covariance at that mean."""
        left_weight, left, right_weight, (right_linear, right_quadratic) = pull
        right_precision = -2 * right_quadratic
        stiffness = trees.scale(left_weight, self.precision(cells)) + trees.scale(right_weight, right_precision)
        force = trees.scale(right_weight, right_linear - self.apply(right_precision, left.mean))
        shift = self.apply(self.invert(stiffness)[0], force)
        scatter = left.covariance + self.outer(shift, shift)
        covariance = self.centroid_covariance(left_weight[..., None], scatter, right_weight[..., None], right_precision)
        return trees.select(right_weight > 0, Normal(left.mean + shift, covariance), left)


def balanced_variance(left_weight: Array, scatter: Array, right_weight: Array) -> Array:
    """The positive root z of `right · z² + (left − right) · z − left · scatter`, in the form that does not cancel."""
    xp = namespace(scatter)
    excess = left_weight - right_weight
    root = xp.sqrt(excess * excess + 4 * left_weight * right_weight * scatter)
    numerator = xp.where(excess > 0, 2 * left_weight * scatter, root - excess)
    return numerator / xp.where(excess > 0, root + excess, 2 * right_weight)
