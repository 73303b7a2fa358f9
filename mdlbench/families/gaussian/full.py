"""Gaussians with a full covariance matrix."""

import math
from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.families.base.family import EStep
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.algebra import balanced_variance
from mdlbench.families.gaussian.common import Gaussian
from mdlbench.families.gaussian.missing import condition
from mdlbench.families.gaussian.normal import LOG_2PI, Normal, NormalBlur, Pair
from mdlbench.families.gaussian.pairs import expanded, pair_footprint, pair_places
from mdlbench.families.gaussian.root import root_variances


def _lacks_any(rows: Rows) -> bool:
    return rows.missing is not None and rows.missing.shape[1] > 0


@dataclass(frozen=True, kw_only=True)
class FullGaussian(Gaussian):
    """t(x) is the products of all pairs from `(x, 1)`, so that the constant term needs no pass of its own."""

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

    def invert_anywhere(self, matrix: Array) -> Pair:
        return kernels(matrix).invert_anywhere(matrix)

    def log_determinant_of(self, matrix: Array) -> Array:
        return kernels(matrix).log_determinant(matrix)

    def transposed(self, matrix: Array) -> Array:
        return matrix.mT

    def symmetrised(self, matrix: Array) -> Array:
        return (matrix + matrix.mT) / 2

    @property
    def extra_dof(self) -> int:
        return self.width - 1

    def root_covariance(self, count: Array, scatter: Array, dof: Array) -> Array:
        pooled = super().root_covariance(count, scatter, dof)
        return self.from_variances(root_variances(pooled, count, scatter, dof))

    def log_gamma(self, values: Array) -> Array:
        return kernels(values).gammaln(values[..., None] - np.arange(self.width) / 2).sum(-1)

    def root(self, covariance: Array) -> Array:
        return kernels(covariance).factor(covariance)[0]

    def log_metric_determinant(self, cells: Normal) -> Array:
        return self.width * math.log(2) + (self.width + 2) * self.log_determinant(cells)

    def centroid_covariance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        """In the basis that makes both matrices diagonal, each variance is solved for alone."""
        xp, library = namespace(scatter), kernels(scatter, precision)
        root, inverse_root = library.factor(precision)
        values, vectors = library.eigh(matmul(root.mT, matmul(scatter, root)))
        # Rounding can push an eigenvalue of a nearly singular scatter below zero.
        values = xp.maximum(values, xp.finfo(values.dtype).eps * values.max(-1, keepdims=True))
        deviations = xp.sqrt(balanced_variance(left_weight, values, right_weight))
        half = matmul(inverse_root.mT, vectors) * deviations[..., None, :]
        return matmul(half, half.mT)

    @property
    def coupled(self) -> int:
        return self.width

    def footprint(self, most_missing: int | None = None) -> tuple[int, int]:
        if not (self.precise or most_missing):
            return pair_footprint(self.width)
        missing = most_missing or 0
        return 2 * self.width, 2 * self.width + 3 * missing * missing

    def prepare_for_rows(self, cells: Normal) -> Normal:
        cells = self.prepare(cells)
        return cells._replace(whitener=kernels(cells.mean).factor(cells.covariance)[1]) if self.precise else cells

    def _packed(self, matrix: Array, vector: Array, number: Array) -> Array:
        """Lay the terms in `x xᵀ`, in x and in 1 out as t(x) is."""
        flat = namespace(matrix).concat([matrix.reshape(*matrix.shape[:-2], -1), vector, number], axis=-1)
        return flat.take(pair_places(self.width).in_flat, -1, mode="clip")

    def unpack(self, sums: Array) -> Pair:
        places = pair_places(self.width).of_pair
        return sums.take(places[-1, :-1], -1, mode="clip"), sums.take(places[:-1, :-1], -1, mode="clip")

    def normal_e_step(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> EStep:
        cells = self.prepare(cells)
        constant = self.log_determinant(cells) + self.width * LOG_2PI
        blur_trace = 0.0 if blur is None else (self.variances(self.precision(cells)) * blur.variance[:, None]).sum(-1)
        peak = (offset - (constant + blur_trace) / 2)[..., None]
        sharp_peak = (offset - constant / 2)[..., None]
        if self.precise or _lacks_any(rows):
            return self._centred_e_step(rows, cells, peak, sharp_peak, blur)
        return self._expanded_e_step(rows, cells, peak, sharp_peak)

    def _expanded_e_step(self, rows: Rows, cells: Normal, peak: Array, sharp_peak: Array) -> EStep:
        precision = self.precision(cells)
        scores_of, sums_of = expanded(rows.values, peak.size // len(rows.values))
        linear = self.apply(precision, cells.mean)
        # t(x) holds each pair of different columns once, so its coefficient counts twice.
        quadratic = precision * (np.eye(self.width, dtype=linear.dtype) / 2 - 1)
        constant = peak - (linear * cells.mean).sum(-1, keepdims=True) / 2
        scores = scores_of(self._packed(quadratic, linear, constant))
        return EStep(scores, lambda weights, hidden=None: sums_of(weights), sharp_peak)

    def _distances(self, deviations: Array, cells: Normal) -> Array:
        if cells.whitener is None:
            return (deviations * matmul(self.precision(cells), deviations)).sum(-2)
        return (matmul(cells.whitener, deviations) ** 2).sum(-2)

    def _centred_e_step(
        self, rows: Rows, cells: Normal, peak: Array, sharp_peak: Array, blur: NormalBlur | None
    ) -> EStep:
        precision = self.precision(cells)
        conditioned = None
        if _lacks_any(rows):
            conditioned = condition(rows, cells.mean, precision, None if blur is None else blur.variance)
            deviations = conditioned.deviations
            peak = peak + (conditioned.peak_gain + conditioned.blur_gain)
            sharp_peak = sharp_peak + conditioned.peak_gain
        else:
            deviations = rows.values[:, None] - cells.mean[..., None]

        def collect(weights: Array, hidden: Array | None = None) -> Array:
            points = deviations if self.precise else deviations + cells.mean[..., None]
            weighted = points * weights[..., None, :]
            second = matmul(weighted, points.mT)
            if conditioned is not None:
                second = second + conditioned.uncertainty(weights, hidden)
            return self._packed(second, weighted.sum(-1), weights.sum(-1, keepdims=True))

        distances = self._distances(deviations, cells) if self.precise or not conditioned else conditioned.distances
        return EStep(peak - distances / 2, collect, sharp_peak)

    def collapsed(self, cells: Normal, blur: NormalBlur, varying: np.ndarray) -> np.ndarray:
        excess = cells.covariance - 2 * self.from_variances(blur.variance[:, None])
        excess = np.where(self.outer(varying, varying)[:, None], excess, np.eye(self.width))
        _, log_det = self.invert(excess)
        return np.isnan(log_det)  # as it is for a matrix that is not positive definite

    def conditional(self, rows: Rows, cells: Normal) -> Pair:
        mean = cells.mean[..., None]
        if not _lacks_any(rows):
            return mean, 0 * mean
        conditioned = condition(rows, cells.mean, self.precision(cells), None)
        return conditioned.deviations + mean, conditioned.variances()

    def observed_distances(self, rows: Rows, cells: Normal, means: Array) -> Array:
        if not _lacks_any(rows):
            return super().observed_distances(rows, cells, means)
        return self._distances(means - cells.mean[..., None], cells)  # conditional means add nothing to them
