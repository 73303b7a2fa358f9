"""Cells of layer 1 whose covariance is low-rank plus diagonal: `x = μ + W z + noise`, for standard normal factors z.

Given z such a cell is a diagonal Gaussian, and that is all that the layers above see of it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.families.base.family import EStep
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.diagonal import DiagonalGaussian
from mdlbench.families.gaussian.normal import Normal, NormalBlur, Pair


class FactorSums(NamedTuple):
    diagonal: Array  # those of a diagonal Gaussian
    first: Array  # (fits, cells, factors) of z
    second: Array  # (fits, cells, factors, factors) of z zᵀ
    crossed: Array  # (fits, cells, factors, columns) of z (x − μ)ᵀ


class FactorPosterior(NamedTuple):
    """The distribution of z, given each row under each cell."""

    means: Array  # (fits, cells, factors, rows)
    covariances: Array  # (fits, cells, factors, factors, rows or 1)
    explained: Array  # (fits, cells, rows) what the factors add to a row's score
    widening: Array  # (fits, cells, rows or 1) what they take from the cell's peak


def _times_rows(terms: Array, values: Array) -> Array:
    """Multiply `(fits, cells, …, columns)` by `(fits, columns, rows)`, as one product for each fit."""
    return matmul(terms.reshape(len(terms), -1, terms.shape[-1]), values).reshape(*terms.shape[:-1], -1)


@dataclass(frozen=True, kw_only=True)
class FactorGaussian(DiagonalGaussian):
    """The blur is added to the noise alone, which it therefore holds above a floor."""

    factors: int

    @property
    def dimension(self) -> int:
        return 2 * self.width + self.row_dimension

    @property
    def row_dimension(self) -> int:
        return self.factors * self.width - self.factors * (self.factors - 1) // 2

    def footprint(self, most_missing: int | None = None) -> tuple[int, int]:
        shared, per_cell = super().footprint()
        return shared, per_cell + 3 * (self.factors if most_missing is None else self.factors**2)

    def _posterior(self, rows: Rows, values: Array, cells: Normal) -> FactorPosterior:
        """`values` are those of the rows, with 0 where missing."""
        assert cells.loadings is not None
        loadings = cells.loadings
        weighted = loadings / cells.covariance[..., None, :]
        identity = np.eye(self.factors, dtype=loadings.dtype)
        if rows.missing is None:
            evidence = _times_rows(weighted, values) - matmul(weighted, cells.mean[..., None])
            covariances, log_det = kernels(loadings).invert(identity + matmul(weighted, loadings.mT))
            means = matmul(covariances, evidence)
            covariances, log_det = covariances[..., None], log_det[..., None]
        else:
            observed = rows.observed()
            evidence = _times_rows(weighted, values) - _times_rows(weighted * cells.mean[..., None, :], observed)
            information = _times_rows(weighted[..., None, :] * loadings[..., None, :, :], observed)
            covariances, log_det = kernels(loadings).invert_along_rows(identity[..., None] + information)
            means = (covariances * evidence[..., None, :, :]).sum(-2)
        return FactorPosterior(means, covariances, (means * evidence).sum(-2) / 2, log_det / 2)

    def normal_e_step(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> EStep:
        noise = super().normal_e_step(rows, cells, offset, blur)
        if cells.loadings is None:  # as at the start
            return noise
        loadings, values = cells.loadings, rows.zero_filled()
        means, covariances, explained, widening = self._posterior(rows, values, cells)

        def collect(weights: Array, hidden: Array | None = None) -> FactorSums:
            diagonal = noise.collect(weights, hidden)
            hidden = weights if hidden is None else hidden
            weighted = means * weights[..., None, :]
            first = weighted.sum(-1)
            second = matmul(weighted, means.mT)
            crossed = _times_rows(weighted, values.mT) - first[..., None] * cells.mean[..., None, :]
            if rows.missing is None:
                second += covariances[..., 0] * hidden.sum(-1)[..., None, None]
                return FactorSums(diagonal, first, second, crossed)

            # A missing value is hidden, as z is, and follows z by the present loadings.
            is_missing = (1 - rows.observed()).mT
            uncertainty = covariances * hidden[..., None, None, :]
            missing_first = _times_rows(weighted, is_missing)
            missing_second = _times_rows(uncertainty + weighted[..., None, :] * means[..., None, :, :], is_missing)
            followed = (missing_second * loadings[..., None, :, :]).sum(-2)
            shift = (missing_first * loadings).sum(-2)
            squares = 2 * self._moment_origin(cells) * shift + (followed * loadings).sum(-2)
            diagonal = diagonal + namespace(weights).concat([shift, squares], axis=-1)
            crossed += missing_first * cells.mean[..., None, :] + followed
            return FactorSums(diagonal, first, second + uncertainty.sum(-1), crossed)

        return EStep(noise.scores + (explained - widening), collect, noise.peak - widening)

    def normal_m_step(self, sums: FactorSums, mass: Array, cells: Normal, blur: NormalBlur) -> Normal:
        """Regress the rows on z. Then move z's own mean and spread into the cell, which speeds EM up."""
        if cells.loadings is None:
            return self._with_first_loadings(super().normal_m_step(sums, mass, cells, blur))
        whole = super().normal_m_step(sums.diagonal, mass, cells, blur)
        factor_mean = (sums.first / mass[..., None])[..., None]
        factor_covariance = sums.second / mass[..., None, None] - factor_mean * factor_mean.mT
        crossed = sums.crossed / mass[..., None, None] - factor_mean * (whole.mean - cells.mean)[..., None, :]
        _, whitener = kernels(mass).factor(factor_covariance)
        loadings = matmul(whitener, crossed)
        noise = namespace(mass).maximum(whole.covariance - (loadings * loadings).sum(-2), blur.variance[:, None])
        return Normal(whole.mean, noise, loadings=loadings)

    def _with_first_loadings(self, cells: Normal) -> Normal:
        """They are faint and arbitrary: EM turns them to the principal directions, as the power method would."""
        directions = np.random.default_rng(0).normal(size=(self.factors, self.width))
        directions = (directions / np.sqrt(4 * self.factors)).astype(cells.mean.dtype)
        return cells._replace(loadings=directions * cells.covariance[..., None, :] ** 0.5)

    def conditional(self, rows: Rows, cells: Normal) -> Pair:
        assert cells.loadings is not None
        loadings = cells.loadings
        posterior = self._posterior(rows, rows.zero_filled(), cells)
        pairs = (loadings[..., None, :] * loadings[..., None, :, :]).reshape(*loadings.shape[:2], -1, self.width)
        from_factors = matmul(pairs.mT, posterior.covariances.reshape(*pairs.shape[:3], -1))
        return cells.mean[..., None] + matmul(loadings.mT, posterior.means), cells.covariance[..., None] + from_factors

    def sample(self, random: np.random.Generator, cell: Normal, count: int) -> np.ndarray:
        assert cell.loadings is not None
        return super().sample(random, cell, count) + random.standard_normal((count, self.factors)) @ cell.loadings

    def _loadings_shape(self, count: int) -> tuple[int, ...]:
        return count, self.factors, self.width
