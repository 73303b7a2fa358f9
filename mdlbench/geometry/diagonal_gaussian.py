"""Gaussians with independent columns: one variance for each, or one for all."""

import math
from dataclasses import dataclass

from mdlbench.arrays import Array, namespace
from mdlbench.geometry.gaussian import Gaussian, Normal, Pair, balanced_variance


@dataclass(frozen=True, kw_only=True)
class DiagonalGaussian(Gaussian):
    """The covariance is a vector of variances."""

    @property
    def dimension(self) -> int:
        return 2 * self.width

    def outer(self, first: Array, second: Array) -> Array:
        return self.from_variances(first * second)

    def from_variances(self, variances: Array) -> Array:
        return variances

    def variances(self, covariance: Array) -> Array:
        return covariance

    def apply(self, matrix: Array, vector: Array) -> Array:
        return matrix * vector

    def compose(self, first: Array, second: Array) -> Array:
        return first * second

    def trace(self, first: Array, second: Array) -> Array:
        return (first * second).sum(-1)

    def invert(self, matrix: Array) -> Pair:
        return 1 / matrix, namespace(matrix).log(matrix).sum(-1)

    def root(self, covariance: Array) -> Array:
        return covariance**0.5

    def log_metric_determinant(self, cells: Normal) -> Array:
        return self.width * math.log(2) + 3 * self.inverse(cells)[1]

    def balance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        return balanced_variance(left_weight, scatter * precision, right_weight) / precision


@dataclass(frozen=True, kw_only=True)
class SphericalGaussian(DiagonalGaussian):
    """The diagonal family held to equal variances, so that its second statistic is the mean square."""

    @property
    def dimension(self) -> int:
        return self.width + 1

    def from_variances(self, variances: Array) -> Array:
        return namespace(variances).broadcast_to(variances.mean(-1, keepdims=True), variances.shape)

    def log_metric_determinant(self, cells: Normal) -> Array:
        return math.log(2 * self.width) + (1 + 2 / self.width) * self.inverse(cells)[1]
