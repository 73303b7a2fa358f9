"""Gaussians with a full covariance matrix."""

import math
from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.geometry.gaussian import Gaussian, Normal, Pair, balanced_variance


@dataclass(frozen=True, kw_only=True)
class FullGaussian(Gaussian):
    @property
    def dimension(self) -> int:
        return self.width * (self.width + 3) // 2

    def outer(self, first: Array, second: Array) -> Array:
        return first[..., None] * second[..., None, :]

    def from_variances(self, variances: Array) -> Array:
        return variances[..., None] * np.eye(self.width, dtype=variances.dtype)

    def variances(self, covariance: Array) -> Array:
        return covariance.diagonal(0, -2, -1)

    def apply(self, matrix: Array, vector: Array) -> Array:
        return matmul(matrix, vector[..., None])[..., 0]

    def compose(self, first: Array, second: Array) -> Array:
        return matmul(first, second)

    def trace(self, first: Array, second: Array) -> Array:
        return (first * second).sum((-2, -1))

    def invert(self, matrix: Array) -> Pair:
        return kernels(matrix).invert(matrix)

    def root(self, covariance: Array) -> Array:
        return kernels(covariance).factor(covariance)[0]

    def log_metric_determinant(self, cells: Normal) -> Array:
        return self.width * math.log(2) + (self.width + 2) * self.inverse(cells)[1]

    def balance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        xp, (root, inverse_root) = namespace(scatter), kernels(precision).factor(precision)
        values, vectors = kernels(scatter).eigh(matmul(root.mT, matmul(scatter, root)))
        # Rounding can push an eigenvalue of a nearly singular scatter below zero.
        values = xp.maximum(values, xp.finfo(values.dtype).eps * values.max(-1, keepdims=True))
        lengths = xp.sqrt(balanced_variance(left_weight, values, right_weight))
        half = matmul(inverse_root.mT, vectors) * lengths[..., None, :]
        return matmul(half, half.mT)
