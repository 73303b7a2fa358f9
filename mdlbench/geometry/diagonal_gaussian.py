"""Gaussians with independent columns: one variance for each, or one for all."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from jax import Array

from mdlbench.geometry.gaussian import Gaussian, Normal, Pair, Residuals, balanced_variance


@dataclass(frozen=True, kw_only=True)
class DiagonalGaussian(Gaussian):
    """The covariance is a vector of variances."""

    @property
    def dimension(self) -> int:
        return 2 * self.width

    @property
    def row_footprint(self) -> tuple[int, int]:
        return 2 * self.width, 2 if self.expands else self.width

    def outer(self, vector: Array) -> Array:
        return self.from_variances(vector * vector)

    def from_variances(self, variances: Array) -> Array:
        return variances

    def variances(self, covariance: Array) -> Array:
        return covariance

    def apply(self, matrix: Array, vector: Array) -> Array:
        return matrix * vector

    def invert(self, matrix: Array) -> Pair:
        return 1 / matrix, jnp.sum(jnp.log(matrix))

    def colour(self, covariance: Array, noise: Array) -> Array:
        return jnp.sqrt(covariance) * noise

    def log_metric_determinant(self, cell: Normal) -> Array:
        return self.width * math.log(2) + 3 * self.invert(cell.covariance)[1]

    def balance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        return balanced_variance(left_weight, scatter * precision, right_weight) / precision

    def residuals(self, rows: Array, cells: Normal, blur: Array) -> Residuals:
        precision, log_variance = 1 / cells.covariance, jnp.log(cells.covariance)
        seen = ~jnp.isnan(rows)

        def over_observed(terms: Array) -> Array:
            return terms @ seen.astype(rows.dtype) if self.missing else terms.sum(1, keepdims=True)

        if self.expands:
            features, linear = jnp.concatenate([rows, rows * rows]), precision * cells.mean
            distance = jnp.hstack([-2 * linear, precision]) @ features + over_observed(linear * cells.mean)
        else:
            deviations = jnp.where(seen, rows - cells.mean[:, :, None], 0)
            distance = jnp.sum(precision[:, :, None] * deviations**2, 1)

        def collect(links: Array) -> Array | Pair:
            if self.expands:
                return features @ links.T
            weighted = deviations * links[:, None]
            second = jnp.sum(weighted * deviations, 2)
            if self.missing:
                second += blur * (links @ seen.T.astype(rows.dtype))
                second += cells.covariance * (links @ (~seen).T.astype(rows.dtype))
            return weighted.sum(2), self.from_variances(second)

        return Residuals(distance, over_observed(log_variance), over_observed(precision * blur), collect)

    def unpack(self, sums: Array) -> Pair:
        return sums[: self.width].T, self.from_variances(sums[self.width :].T)

    def predict_columns(self, rows: Array, cells: Normal, posterior: Array) -> Array:
        return cells.mean.T @ posterior


@dataclass(frozen=True, kw_only=True)
class SphericalGaussian(DiagonalGaussian):
    """The diagonal family held to equal variances, so that its second statistic is the mean square."""

    @property
    def dimension(self) -> int:
        return self.width + 1

    def from_variances(self, variances: Array) -> Array:
        return jnp.broadcast_to(variances.mean(-1, keepdims=True), variances.shape)

    def log_metric_determinant(self, cell: Normal) -> Array:
        return math.log(2 * self.width) + (self.width + 2) * jnp.log(cell.covariance[0])
