"""What Gaussians share, whatever the structure of their covariance."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from mdlbench.geometry import trees
from mdlbench.geometry.centroid import Pull, descend
from mdlbench.geometry.family import Collect, Family, Statistics, blur_floor, fill_empty

LOG_2PI = math.log(2 * math.pi)
AUTO_BLUR_SHARE = 1e-3

Pair = tuple[Array, Array]


class Normal(NamedTuple):
    """A Gaussian cell. Kept as mean and covariance, since η cancels when it is tight and far out."""

    mean: Array
    covariance: Array


class NormalBlur(NamedTuple):
    """Per column: the variance of the blur, and the start's variance within cells."""

    variance: Array
    spread: Array


class Residuals(NamedTuple):
    """Rows as cells see them. Each array broadcasts to `(cells, rows)` and covers observed columns."""

    distance: Array  # squared Mahalanobis distance
    log_det: Array
    blur_trace: Array  # tr(Σ⁻¹ · blur)
    collect: Collect  # gives sums of t(x) if rows are expanded; else first and second moments about each mean


@dataclass(frozen=True, kw_only=True)
class Gaussian(Family):
    """`θ = (Σ⁻¹μ, −Σ⁻¹/2)` and `η = (μ, Σ + μμᵀ)`. A subclass supplies the algebra of Σ."""

    @abstractmethod
    def outer(self, vector: Array) -> Array:
        """The covariance of this structure that is nearest to `vvᵀ`."""

    @abstractmethod
    def from_variances(self, variances: Array) -> Array: ...

    @abstractmethod
    def variances(self, covariance: Array) -> Array: ...

    @abstractmethod
    def apply(self, matrix: Array, vector: Array) -> Array: ...

    @abstractmethod
    def invert(self, matrix: Array) -> Pair:
        """The inverse, and the log-determinant of the matrix itself."""

    @abstractmethod
    def colour(self, covariance: Array, noise: Array) -> Array:
        """Standard normal noise, given this covariance."""

    @abstractmethod
    def balance(self, left_weight: Array, scatter: Array, right_weight: Array, precision: Array) -> Array:
        """The covariance of the symmetrised centroid for a fixed mean."""

    @abstractmethod
    def residuals(self, rows: Array, cells: Normal, blur: Array) -> Residuals: ...

    @abstractmethod
    def unpack(self, sums: Array) -> Pair:
        """The cells' first and second moments, from their `(features, cells)` sums of t(x)."""

    @property
    def expands(self) -> bool:
        """Whether rows are expanded to t(x), which makes each pass two matrix products."""
        return not (self.precise or self.missing)

    def statistic(self, row: Array) -> Pair:
        return row, self.outer(row)

    def natural(self, cell: Normal) -> Pair:
        precision, _ = self.invert(cell.covariance)
        return self.apply(precision, cell.mean), -precision / 2

    def expectation(self, cell: Normal) -> Pair:
        return cell.mean, cell.covariance + self.outer(cell.mean)

    def from_natural(self, natural: Pair) -> Normal:
        covariance, _ = self.invert(-2 * natural[1])
        return Normal(self.apply(covariance, natural[0]), covariance)

    def from_expectation(self, expectation: Pair) -> Normal:
        return Normal(expectation[0], expectation[1] - self.outer(expectation[0]))

    def log_partition(self, natural: Pair) -> Array:
        covariance, log_det = self.invert(-2 * natural[1])
        return (natural[0] @ self.apply(covariance, natural[0]) - log_det + self.width * LOG_2PI) / 2

    def negative_entropy(self, expectation: Pair) -> Array:
        _, log_det = self.invert(self.from_expectation(expectation).covariance)
        return -(log_det + self.width * (1 + LOG_2PI)) / 2

    def divergence(self, first: Normal, second: Normal) -> Array:
        precision, log_det = self.invert(second.covariance)
        scatter = first.covariance + self.outer(first.mean - second.mean)
        return (jnp.sum(precision * scatter) - self.width + log_det - self.invert(first.covariance)[1]) / 2

    def pool(self, cells: Normal, shares: Array) -> Normal:
        mean = shares @ cells.mean
        scatter = cells.covariance + jax.vmap(self.outer)(cells.mean - mean)
        pooled = trees.weighted_sum(scatter, shares)
        # Cells 10⁸ s.d. apart on one line would pool to a matrix that rounding has made singular.
        return Normal(mean, pooled + self.from_variances(256 * jnp.finfo(mean.dtype).eps * self.variances(pooled)))

    def centroid(self, pull: Pull, cell: Normal, solver: str) -> Normal:
        """Unless the natural gradient is asked for: the exact mean, then the exact covariance for it."""
        if solver == "natural_gradient":
            return descend(self, pull, cell)
        own, _ = self.invert(cell.covariance)
        parent = -2 * pull.right[1]
        stiffness, _ = self.invert(pull.left_weight * own + pull.right_weight * parent)
        force = pull.right_weight * (pull.right[0] - self.apply(parent, pull.left.mean))
        shift = self.apply(stiffness, force)
        scatter = pull.left.covariance + self.outer(shift)
        moved = Normal(pull.left.mean + shift, self.balance(pull.left_weight, scatter, pull.right_weight, parent))
        return trees.select(pull.right_weight > 0, moved, pull.left)

    def sample(self, key: Array, cell: Normal, dof: Array | None = None) -> Array:
        noise_key, tail_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, (self.width,), cell.mean.dtype)
        if dof is not None:
            noise *= jnp.sqrt(dof / jax.random.chisquare(tail_key, dof, dtype=noise.dtype))
        return cell.mean + self.colour(cell.covariance, noise)

    def _observed(self, rows: Array) -> Array | int:
        return jnp.sum(~jnp.isnan(rows), 0, dtype=rows.dtype) if self.missing else self.width

    def observe(self, rows: Array, cells: Normal, blur: NormalBlur) -> tuple[Array, Collect]:
        seen = self.residuals(rows, cells, blur.variance)
        offset = seen.log_det + seen.blur_trace + self._observed(rows) * LOG_2PI
        return -(seen.distance + offset) / 2, seen.collect

    def estimate(self, statistics: Statistics, mass: Array, cells: Normal, blur: NormalBlur) -> Normal:
        def from_moments(first: Array, second: Array, mass: Array, cell: Normal) -> Normal:
            covariance = second / mass - self.outer(first / mass)
            if not self.missing:  # otherwise the statistics hold the blur, of the observed columns only
                covariance += self.from_variances(blur.variance)
            return Normal(first / mass if self.expands else cell.mean + first / mass, covariance)

        first, second = self.unpack(statistics) if self.expands else statistics
        return jax.vmap(from_moments)(first, second, mass, cells)

    def log_density(self, rows: Array, cells: Normal, dof: Array | None = None) -> Array:
        seen, count = self.residuals(rows, cells, jnp.zeros(self.width, rows.dtype)), self._observed(rows)
        if dof is None:
            return -(seen.distance + seen.log_det + count * LOG_2PI) / 2
        dof = dof[:, None]
        constant = gammaln((dof + count) / 2) - gammaln(dof / 2) - count / 2 * jnp.log(dof * math.pi)
        return constant - seen.log_det / 2 - (dof + count) / 2 * jnp.log(1 + seen.distance / dof)

    def cancellation(self, cells: Normal) -> Array:
        def magnification(cell: Normal) -> Array:
            reach = cell.mean**2 + self.variances(cell.covariance)
            return jnp.sum(self.invert(cell.covariance)[0] * self.from_variances(reach)) / self.width

        return jnp.max(jax.vmap(magnification)(cells)) if self.expands else jnp.ones(())

    def embed(self, rows: Array) -> Array:
        return rows

    def locate(self, cell: Normal) -> Array:
        return cell.mean

    def _column_moments(self, rows: Array, links: Array) -> tuple[Array, Array, Array]:
        """The `(cells, columns)` mass, mean and variance of observed values; exact for hard links."""
        seen = ~jnp.isnan(rows) if self.missing else jnp.ones(rows.shape, bool)
        rows = jnp.where(seen, rows, 0)
        mass = links @ seen.T.astype(rows.dtype) if self.missing else links.sum(1, keepdims=True)
        divisor = jnp.where(mass > 0, mass, 1)
        mean = links @ rows.T / divisor
        weights = links.sum(0)
        own_mean = mean.T @ (links / jnp.where(weights > 0, weights, 1))
        return mass, mean, links @ jnp.where(seen, rows - own_mean, 0).T ** 2 / divisor

    def choose_blur(self, rows: Array, starts: Array, blur: Array) -> NormalBlur:
        def within(links: Array) -> Array:
            mass, mean, variance = self._column_moments(rows, links)
            spread, size = jnp.sum(mass * variance, 0), jnp.sum(mass * mean * mean, 0)
            resolved = spread > size * (100 * jnp.finfo(rows.dtype).eps) ** 2
            return jnp.where(resolved, spread / jnp.sum(mass, 0), jnp.inf)

        # A column that is constant inside every cell has no spread of its own: fall back on wider ones.
        spread = jnp.min(jax.vmap(within)(starts), 0)
        for fallback in (within(starts[0].sum(0, keepdims=True)), 1):
            spread = jnp.where(jnp.isfinite(spread), spread, fallback)
        variance = jnp.where(jnp.isnan(blur), AUTO_BLUR_SHARE * spread, blur)
        return NormalBlur(jnp.maximum(variance, blur_floor(rows) * spread), spread)

    def initial(self, rows: Array, links: Array, blur: NormalBlur, soften: bool) -> Normal:
        links = fill_empty(links)
        mass, mean, variance = self._column_moments(rows, links)
        variance = jnp.where(mass > 0, variance, blur.spread) + blur.variance
        independent = Normal(mean, jax.vmap(self.from_variances)(variance))
        statistics = self.residuals(rows, independent, blur.variance).collect(links)
        return self.estimate(statistics, links.sum(1), independent, blur)

    def widen(self, cells: Normal, others: Normal) -> Normal:
        return Normal(cells.mean, others.covariance)


def balanced_variance(left_weight: Array, scatter: Array, right_weight: Array) -> Array:
    """The positive root z of `wR z² + (wL − wR) z − wL t = 0`, in the form that does not cancel."""
    excess = left_weight - right_weight
    root = jnp.sqrt(excess * excess + 4 * left_weight * right_weight * scatter)
    positive = excess > 0
    return jnp.where(positive, 2 * left_weight * scatter, root - excess) / jnp.where(
        positive, root + excess, 2 * right_weight
    )
