"""Gaussians with a full covariance matrix."""

import math
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mdlbench.geometry import matrices
from mdlbench.geometry.gaussian import Gaussian, Normal, Pair, Residuals, balanced_variance
from mdlbench.geometry.matrices import matmul

# Beyond this, a block of t(x) no longer fits in the cache and centring on each cell is faster.
_WIDEST_EXPANSION = 96


@dataclass(frozen=True, kw_only=True)
class FullGaussian(Gaussian):
    gapless: bool = False  # set by `without_gaps`

    def without_gaps(self) -> "FullGaussian":
        return replace(self, gapless=self.missing)

    @property
    def dimension(self) -> int:
        return self.width * (self.width + 3) // 2

    @property
    def expands(self) -> bool:
        return super().expands and self.width <= _WIDEST_EXPANSION

    @property
    def row_footprint(self) -> tuple[int, int]:
        if self.expands:
            return super().row_footprint
        return self.width, (4 * self.width if self.missing else 2) * self.width

    def outer(self, vector: Array) -> Array:
        return vector[:, None] * vector

    def from_variances(self, variances: Array) -> Array:
        return jnp.where(np.eye(self.width, dtype=bool), variances, 0)

    def variances(self, covariance: Array) -> Array:
        return jnp.diagonal(covariance)

    def apply(self, matrix: Array, vector: Array) -> Array:
        return matmul(matrix, vector)

    def invert(self, matrix: Array) -> Pair:
        return matrices.invert(matrix)

    def colour(self, covariance: Array, noise: Array) -> Array:
        return matmul(matrices.factor(covariance)[0], noise)

    def log_metric_determinant(self, cell: Normal) -> Array:
        return self.width * math.log(2) + (self.width + 2) * self.invert(cell.covariance)[1]

    def balance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        root, inverse_root = matrices.factor(precision)
        values, vectors = matrices.eigh(matmul(root.T, matmul(scatter, root)))
        # Rounding can push an eigenvalue of a nearly singular scatter below zero.
        values = jnp.maximum(values, jnp.finfo(values.dtype).eps * jnp.max(values))
        half = matmul(inverse_root.T, vectors) * jnp.sqrt(balanced_variance(left_weight, values, right_weight))
        return matmul(half, half.T)

    def residuals(self, rows: Array, cells: Normal, blur: Array) -> Residuals:
        if self.missing and not self.gapless:
            return self._marginal(rows, cells, blur)
        precision, log_det = jax.vmap(self.invert)(cells.covariance)
        blur_trace = jnp.sum(precision * self.from_variances(blur), (1, 2))
        distance, collect = self._expanded(rows, cells, precision) if self.expands else self._centred(rows, cells, blur)
        return Residuals(distance, log_det[:, None], blur_trace[:, None], collect)

    def _expanded(self, rows: Array, cells: Normal, precision: Array) -> tuple:
        # t(x) is the products of all pairs from (x, 1), so that the constant term needs no pass of its own.
        first, second = np.tril_indices(self.width + 1)
        extended = jnp.concatenate([rows, jnp.ones_like(rows[:1])])
        features = extended[first] * extended[second]
        linear = jax.vmap(matmul)(precision, cells.mean)
        pairs = np.tril_indices(self.width)
        quadratic = precision[:, *pairs] * np.where(pairs[0] == pairs[1], 1, 2).astype(rows.dtype)
        coefficients = jnp.concatenate([quadratic, -2 * linear, jnp.sum(linear * cells.mean, 1, keepdims=True)], 1)
        return coefficients @ features, lambda links: features @ links.T

    def unpack(self, sums: Array) -> Pair:
        first, second = np.tril_indices(self.width + 1)
        position = np.zeros((self.width + 1, self.width + 1), int)
        position[first, second] = position[second, first] = np.arange(len(first))
        return sums.T[:, position[-1, :-1]], sums.T[:, position[:-1, :-1]]

    def _centred(self, rows: Array, cells: Normal, blur: Array) -> tuple:
        deviations = rows - cells.mean[:, :, None]
        _, whitener = jax.vmap(matrices.factor)(cells.covariance)

        def collect(links: Array) -> Pair:
            weighted = deviations * links[:, None]
            second = jnp.einsum("kin,kjn->kij", weighted, deviations)
            if self.missing:
                second += links.sum(1)[:, None, None] * self.from_variances(blur)
            return weighted.sum(2), (second + second.mT) / 2

        return jnp.sum((whitener @ deviations) ** 2, 1), collect

    def _condition(self, row: Array, cell: Normal) -> tuple[Array, Array, Array, Array]:
        """A row's distance and log-determinant, the observed block's precision, and its deviation filled."""
        seen = ~jnp.isnan(row)
        block = seen[:, None] & seen
        precision, log_det = self.invert(jnp.where(block, cell.covariance, jnp.eye(self.width, dtype=row.dtype)))
        precision = jnp.where(block, precision, 0)
        deviation = jnp.where(seen, row - cell.mean, 0)
        pulled = matmul(precision, deviation)
        filled = jnp.where(seen, deviation, matmul(cell.covariance, pulled))
        return deviation @ pulled, log_det, precision, filled

    def _condition_all(self, rows: Array, cells: Normal) -> tuple[Array, Array, Array, Array]:
        return jax.vmap(jax.vmap(self._condition, (1, None)), (None, 0))(rows, cells)

    def _marginal(self, rows: Array, cells: Normal, blur: Array) -> Residuals:
        distance, log_det, precision, filled = self._condition_all(rows, cells)

        def uncertainty(seen: Array, covariance: Array, precision: Array) -> Array:
            """The conditional covariance of the missing columns, plus the blur carried into them."""
            gain = jnp.where(seen[:, None], jnp.diag(seen.astype(rows.dtype)), matmul(covariance, precision))
            unexplained = jnp.where(seen[:, None] | seen, 0, covariance - matmul(gain, covariance))
            return unexplained + matmul(gain * blur, gain.T)

        def collect(links: Array) -> Pair:
            over_rows = jax.vmap(uncertainty, (1, None, 0))
            unknown = jax.vmap(over_rows, (None, 0, 0))(~jnp.isnan(rows), cells.covariance, precision)
            weighted = filled * links[:, :, None]
            second = jnp.einsum("kni,knj->kij", weighted, filled) + jnp.einsum("kn,knij->kij", links, unknown)
            return weighted.sum(1), (second + second.mT) / 2

        return Residuals(distance, log_det, jnp.einsum("knii,i->kn", precision, blur), collect)

    def predict_columns(self, rows: Array, cells: Normal, posterior: Array) -> Array:
        filled = self._condition_all(rows, cells)[3] + cells.mean[:, None]
        return jnp.einsum("kn,kni->in", posterior, filled)
