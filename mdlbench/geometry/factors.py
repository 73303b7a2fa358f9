"""Cells of layer 1 whose covariance is low-rank plus diagonal: `x = μ + W z + noise`, for standard normal factors z.

Given z such a cell is a diagonal Gaussian, and that is what the layers above see of it. The loadings W are its own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.geometry.diagonal_gaussian import DiagonalGaussian
from mdlbench.geometry.gaps import invert_along_rows
from mdlbench.geometry.gaussian import Normal, Pair
from mdlbench.geometry.gaussian_rows import DiagonalObserver, NormalBlur
from mdlbench.geometry.observer import Observation, Rows


@dataclass(frozen=True, kw_only=True)
class FactorGaussian(DiagonalGaussian):
    factors: int

    @property
    def dimension(self) -> int:
        return (2 + self.factors) * self.width - self.factors * (self.factors - 1) // 2

    def sample(self, random: np.random.Generator, cell: Normal, count: int) -> np.ndarray:
        assert cell.loadings is not None
        return super().sample(random, cell, count) + random.standard_normal((count, self.factors)) @ cell.loadings


class FactorSums(NamedTuple):
    diagonal: Array
    first: Array  # (fits, cells, factors) of z
    second: Array  # (fits, cells, factors, factors) of z zᵀ
    crossed: Array  # (fits, cells, factors, columns) of z (x − μ)ᵀ


def _by_rows(terms: Array, values: Array) -> Array:
    """`(fits, cells, …, columns)` times `(fits, columns, rows)`, as one product for each fit."""
    return matmul(terms.reshape(len(terms), -1, terms.shape[-1]), values).reshape(*terms.shape[:-1], -1)


@dataclass(frozen=True)
class FactorObserver(DiagonalObserver):
    """The blur is added to the noise alone, which it therefore holds above a floor."""

    family: FactorGaussian

    def footprint(self, gaps: int | None = None) -> tuple[int, int]:
        shared, per_cell = super().footprint()
        return shared, per_cell + 3 * self.family.factors ** (1 if gaps is None else 2)

    def _posterior(self, rows: Rows, cells: Normal) -> tuple[Array, Array, Array, Pair]:
        """The rows with 0 in their gaps; z's means and covariances, with rows last; what z gains and costs a score."""
        assert cells.loadings is not None
        xp, loadings, values = namespace(cells.mean), cells.loadings, rows.values
        pulls, unit = loadings / cells.covariance[..., None, :], np.eye(self.family.factors, dtype=loadings.dtype)
        if rows.gaps is None:
            evidence = _by_rows(pulls, values) - matmul(pulls, cells.mean[..., None])
            spread, log_det = kernels(loadings).invert(unit + matmul(pulls, loadings.mT))
            means, spread, log_det = matmul(spread, evidence), spread[..., None], log_det[..., None]
        else:
            values, seen = xp.where(xp.isnan(values), 0, values), rows.seen()
            evidence = _by_rows(pulls, values) - _by_rows(pulls * cells.mean[..., None, :], seen)
            known = _by_rows(pulls[..., None, :] * loadings[..., None, :, :], seen)
            spread, log_det = invert_along_rows(unit[..., None] + known)
            means = (spread * evidence[..., None, :, :]).sum(-2)
        return values, means, spread, ((means * evidence).sum(-2) / 2, log_det / 2)

    def observe(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> Observation:
        if cells.loadings is None:  # at the start
            return super().observe(rows, cells, offset, blur)
        noise, loadings = super().observe(rows, cells, offset, blur), cells.loadings
        values, means, spread, (explained, widening) = self._posterior(rows, cells)

        def collect(links: Array, hidden: Array | None = None) -> FactorSums:
            linked, diagonal = means * links[..., None, :], noise.collect(links, hidden)
            hidden = links if hidden is None else hidden
            first, second, crossed = linked.sum(-1), matmul(linked, means.mT), _by_rows(linked, values.mT)
            crossed -= first[..., None] * cells.mean[..., None, :]
            if rows.gaps is None:
                return FactorSums(diagonal, first, second + spread[..., 0] * hidden.sum(-1)[..., None, None], crossed)
            # A gap is hidden, as z is, and follows z by the present loadings.
            absent, unsure = (1 - rows.seen()).mT, spread * hidden[..., None, None, :]
            moments = _by_rows(unsure + linked[..., None, :] * means[..., None, :, :], absent)
            lacking, followed = _by_rows(linked, absent), (moments * loadings[..., None, :, :]).sum(-2)
            shift, origin = (lacking * loadings).sum(-2), cells.mean * self.expands
            more = namespace(links).concat([shift, 2 * origin * shift + (followed * loadings).sum(-2)], axis=-1)
            crossed += lacking * cells.mean[..., None, :] + followed
            return FactorSums(diagonal + more, first, second + unsure.sum(-1), crossed)

        return Observation(noise.scores + (explained - widening), collect, noise.peak - widening)

    def estimate(self, sums: FactorSums, mass: Array, cells: Normal, blur: NormalBlur) -> Normal:
        """Regress the rows on z, and then move z's own mean and spread into the cell, which speeds EM."""
        if cells.loadings is None:
            return self._with_first_loadings(super().estimate(sums, mass, cells, blur))
        mean, variance = super().estimate(sums.diagonal, mass, cells, blur)[:2]
        first, mass = (sums.first / mass[..., None])[..., None], mass[..., None, None]
        crossed = sums.crossed / mass - first * (mean - cells.mean)[..., None, :]
        loadings = matmul(kernels(mass).factor(sums.second / mass - first * first.mT)[1], crossed)
        noise = namespace(mass).maximum(variance - (loadings * loadings).sum(-2), blur.variance[:, None])
        return Normal(mean, noise, loadings=loadings)

    def _with_first_loadings(self, cells: Normal) -> Normal:
        """Faint and arbitrary: EM turns them to the principal directions, as the power method would."""
        directions = np.random.default_rng(0).normal(size=(self.family.factors, self.family.width))
        directions = (directions / np.sqrt(4 * self.family.factors)).astype(cells.mean.dtype)
        return cells._replace(loadings=directions * cells.covariance[..., None, :] ** 0.5)

    def unknown(self, rows: Rows, cells: Normal) -> Pair:
        assert cells.loadings is not None
        (_, means, spread, _), loadings = self._posterior(rows, cells), cells.loadings
        pairs = (loadings[..., None, :] * loadings[..., None, :, :]).reshape(*loadings.shape[:2], -1, self.family.width)
        unsure = matmul(pairs.mT, spread.reshape(*pairs.shape[:3], -1))
        return cells.mean[..., None] + matmul(loadings.mT, means), cells.covariance[..., None] + unsure
