"""Gaussians with independent columns: one variance for each, or one for all."""

import math
from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.families.base.family import EStep
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.algebra import balanced_variance
from mdlbench.families.gaussian.common import Gaussian
from mdlbench.families.gaussian.normal import LOG_2PI, Normal, NormalBlur, Pair


@dataclass(frozen=True, kw_only=True)
class DiagonalGaussian(Gaussian):
    """The covariance is a `(..., columns)` vector of variances."""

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

    def log_gamma(self, values: Array) -> Array:
        return self.width * kernels(values).gammaln(values)

    def root(self, covariance: Array) -> Array:
        return covariance**0.5

    def log_metric_determinant(self, cells: Normal) -> Array:
        return self.width * math.log(2) + 3 * self.log_determinant(cells)

    def centroid_covariance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        return balanced_variance(left_weight, scatter * precision, right_weight) / precision

    def footprint(self, most_missing: int | None = None) -> tuple[int, int]:
        return 2 * self.width, self.width if self.precise else 2

    def _moment_origin(self, cells: Normal) -> Array:
        """Each cell's mean, measured from the point about which its sums are taken."""
        return cells.mean * (not self.precise)

    def normal_e_step(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> EStep:
        xp = namespace(offset)
        precision, log_det = self.inverse(cells)
        blur_variance = 0.0 if blur is None else blur.variance[:, None]
        log_variances = log_det[..., None] / self.width if rows.missing is None else xp.log(cells.covariance)
        peak = offset[..., None] - rows.sum_observed(log_variances + LOG_2PI + precision * blur_variance) / 2
        if self.precise:
            values = rows.values[:, None]
            points = xp.where(xp.isnan(values), 0, values - cells.mean[..., None])  # (fits, cells, columns, rows)
            squares = points * points
            scores = peak - (precision[..., None] * squares).sum(-2) / 2
        else:
            points = rows.zero_filled()  # (fits, columns, rows)
            squares = points * points
            linear = precision * cells.mean
            scores = matmul(linear, points) + matmul(precision * -0.5, squares)
            scores += peak - rows.sum_observed(linear * cells.mean) / 2

        def weighted_sum(weights: Array, terms: Array) -> Array:
            if self.precise:
                return (terms * weights[..., None, :]).sum(-1)
            return kernels(weights).weighted_sums(weights, terms)

        def collect(weights: Array, hidden: Array | None = None) -> Array:
            first, second = weighted_sum(weights, points), weighted_sum(weights, squares)
            if rows.missing is not None:  # a missing value has the cell's own moments, and no blur
                missing_mass = rows.missing_mass(weights)
                mean = self._moment_origin(cells)
                first = first + missing_mass * mean
                second = second + missing_mass * (mean * mean + cells.covariance - blur_variance)
                if hidden is not None:
                    second = second + rows.missing_mass(hidden - weights) * cells.covariance
            return xp.concat([first, second], axis=-1)

        sharp_peak = peak if blur is None else peak + rows.sum_observed(precision * blur_variance) / 2
        return EStep(scores, collect, sharp_peak)

    def unpack(self, sums: Array) -> Pair:
        return sums[..., : self.width], self.from_variances(sums[..., self.width :])

    def collapsed(self, cells: Normal, blur: NormalBlur, varying: np.ndarray) -> np.ndarray:
        is_mostly_blur = cells.covariance < 2 * self.from_variances(blur.variance)[:, None]
        return (is_mostly_blur & varying[:, None]).any(-1)

    def conditional(self, rows: Rows, cells: Normal) -> Pair:
        return cells.mean[..., None], cells.covariance[..., None]


@dataclass(frozen=True, kw_only=True)
class SphericalGaussian(DiagonalGaussian):
    """The diagonal family held to equal variances, so that its second statistic is the mean square."""

    @property
    def dimension(self) -> int:
        return self.width + 1

    def from_variances(self, variances: Array) -> Array:
        return namespace(variances).broadcast_to(variances.mean(-1, keepdims=True), variances.shape)

    def log_gamma(self, values: Array) -> Array:
        return kernels(values).gammaln(self.width * values) - self.width * values * math.log(self.width)

    def log_metric_determinant(self, cells: Normal) -> Array:
        return math.log(2 * self.width) + (1 + 2 / self.width) * self.log_determinant(cells)
