"""Gaussian cells at work on rows.

Rows are *expanded* to t(x), which makes a pass two matrix products, and sums are moments about zero. Where that
would cancel, rows are centred on each cell, and sums are moments about its mean.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, matmul, namespace, ratio, trees
from mdlbench.geometry.gaps import condition
from mdlbench.geometry.gaussian import LOG_2PI, Gaussian, Normal, Pair
from mdlbench.geometry.observer import Observation, Observer, Rows, Sums, blur_floor
from mdlbench.geometry.pairs import expanded, pair_footprint, pair_places

AUTO_BLUR_SHARE = 1e-3


class NormalBlur(NamedTuple):
    """`(fits, columns)`: the variance of the blur, and the start's variance within cells."""

    variance: Array
    spread: Array


def _column_moments(rows: Rows, links: Array) -> tuple[Array, Array, Array]:
    """The `(fits, starts, cells, columns)` mass, mean and variance of observed values; exact for hard links."""
    xp, values, mass = namespace(links), rows.values[:, None], links.sum(-1, keepdims=True)
    if rows.gaps is not None:
        seen = rows.seen()[:, None]
        values, mass = xp.where(seen > 0, values, 0), matmul(links, seen.mT)
    mean, weights = ratio(matmul(links, values.mT), mass), links.sum(-2, keepdims=True)
    squares = (values - matmul(mean.mT, links / xp.where(weights > 0, weights, 1))) ** 2
    return mass, mean, ratio(matmul(links, (squares if rows.gaps is None else squares * seen).mT), mass)


def _spread_within(mass: Array, mean: Array, variance: Array) -> Array:
    """The least over the starts of each column's variance within cells; infinite where rounding is all there is."""
    xp, spread, size = namespace(mean), (mass * variance).sum(-2), (mass * mean * mean).sum(-2)
    return xp.where(spread > size * (100 * xp.finfo(mean.dtype).eps) ** 2, spread / mass.sum(-2), xp.inf).min(1)


@dataclass(frozen=True)
class GaussianObserver(Observer):
    family: Gaussian

    @property
    def expands(self) -> bool:
        return not self.precise

    @abstractmethod
    def unpack(self, sums: Array) -> Pair:
        """The first and second moments in the sums."""

    @abstractmethod
    def unknown(self, rows: Rows, cells: Normal) -> Pair:
        """In the gaps, conditional means and variances that broadcast to `(fits, cells, columns, rows)`."""

    def fill(self, rows: Rows, cells: Normal, posterior: Array) -> Array:
        return namespace(posterior).einsum("...kdn,...kn->...dn", self.unknown(rows, cells)[0], posterior)

    def estimate(self, sums: Sums, mass: Array, cells: Normal, blur: NormalBlur) -> Normal:
        mean, covariance = self.family.from_expectation(self.unpack(sums / mass[..., None]))[:2]
        covariance = covariance + self.family.from_variances(blur.variance[:, None])
        return Normal(mean if self.expands else cells.mean + mean, covariance)

    def cancellation(self, cells: Normal) -> np.ndarray | float:
        reach = cells.mean**2 + self.family.variances(cells.covariance)
        return (self.family.variances(self.family.inverse(cells)[0]) * reach).mean(-1).max(-1) if self.expands else 1.0

    def lessened(self, blur: NormalBlur, shares: Array) -> NormalBlur:
        return blur._replace(variance=blur.variance * shares)

    def embed(self, values: Array) -> Array:
        return values

    def locate(self, cells: Normal) -> Array:
        return cells.mean

    def begin(self, rows: Rows, links: Array, blur: Array, soften: bool) -> tuple[Normal, NormalBlur]:
        xp, own = namespace(links), _column_moments(rows, links)
        whole = _column_moments(rows, links[:, :1].sum(-2, keepdims=True))
        # A column that is constant inside every cell has no spread of its own: fall back on wider ones.
        spread = _spread_within(*own)
        for fallback in (_spread_within(*whole), 1):
            spread = xp.where(xp.isfinite(spread), spread, fallback)
        mass, mean, variance = trees.select(links.sum(-1) > 0, own, whole)
        asked = xp.where(xp.isnan(blur[:, None]), AUTO_BLUR_SHARE * spread, blur[:, None])
        found = NormalBlur(xp.maximum(asked, blur_floor(links) * spread), spread)
        variance = xp.where(mass > 0, variance, spread[:, None, None]) + found.variance[:, None, None]
        return Normal(mean, self.family.from_variances(variance)), found


@dataclass(frozen=True)
class DiagonalObserver(GaussianObserver):
    def footprint(self, gaps: int | None = None) -> tuple[int, int]:
        return 2 * self.family.width, 2 if self.expands else self.family.width

    def observe(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> Observation:
        xp, (precision, log_det) = namespace(offset), self.family.inverse(cells)
        added, values = 0.0 if blur is None else blur.variance[:, None], rows.values
        log_variance = log_det[..., None] / self.family.width if rows.gaps is None else xp.log(cells.covariance)
        peak = offset[..., None] - rows.over_seen(log_variance + LOG_2PI + precision * added) / 2
        if self.expands:
            values = values if rows.gaps is None else xp.where(xp.isnan(values), 0, values)
            squares, linear = values * values, precision * cells.mean
            scores = matmul(linear, values) + matmul(precision * -0.5, squares)
            scores += peak - rows.over_seen(linear * cells.mean) / 2
        else:
            deviations = xp.where(xp.isnan(values[:, None]), 0, values[:, None] - cells.mean[..., None])
            squares = deviations * deviations
            scores = peak - (precision[..., None] * squares).sum(-2) / 2

        def collect(links: Array, hidden: Array | None = None) -> Array:
            if self.expands:
                first, second = (kernels(links).weighted_sums(links, terms) for terms in (values, squares))
            else:
                first, second = ((terms * links[..., None, :]).sum(-1) for terms in (deviations, squares))
            if rows.gaps is not None:  # a gap has the cell's own moments, and no blur
                absent, mean = rows.absent(links), cells.mean * self.expands
                first, second = first + absent * mean, second + absent * (mean * mean + cells.covariance - added)
                second = second if hidden is None else second + rows.absent(hidden - links) * cells.covariance
            return xp.concat([first, second], axis=-1)

        return Observation(scores, collect, peak if blur is None else peak + rows.over_seen(precision * added) / 2)

    def unpack(self, sums: Array) -> Pair:
        return sums[..., : self.family.width], self.family.from_variances(sums[..., self.family.width :])

    def collapsed(self, cells: Normal, blur: NormalBlur, varying: np.ndarray) -> np.ndarray:
        return ((cells.covariance < 2 * self.family.from_variances(blur.variance)[:, None]) & varying[:, None]).any(-1)

    def unknown(self, rows: Rows, cells: Normal) -> Pair:
        return cells.mean[..., None], cells.covariance[..., None]


def _lacks_any(rows: Rows) -> bool:
    return rows.gaps is not None and rows.gaps.shape[1] > 0


@dataclass(frozen=True)
class FullObserver(GaussianObserver):
    """t(x) is the products of all pairs from (x, 1), so that the constant term needs no pass of its own."""

    @property
    def coupled(self) -> int:
        return self.family.width

    def footprint(self, gaps: int | None = None) -> tuple[int, int]:
        if self.expands and not gaps:
            return pair_footprint(self.coupled)
        gaps = gaps or 0
        return (1 + gaps) * self.coupled, 2 * self.coupled + 3 * gaps * gaps

    def prepare(self, cells: Normal) -> Normal:
        cells = self.family.prepare(cells)
        return cells if self.expands else cells._replace(whitener=kernels(cells.mean).factor(cells.covariance)[1])

    def _packed(self, matrix: Array, vector: Array, number: Array) -> Array:
        flat = namespace(matrix).concat([matrix.reshape(*matrix.shape[:-2], -1), vector, number], axis=-1)
        return flat.take(pair_places(self.coupled)[0], -1, mode="clip")

    def observe(self, rows: Rows, cells: Normal, offset: Array, blur: NormalBlur | None) -> Observation:
        precision, log_det = self.family.inverse(cells)
        blur_trace = 0.0 if blur is None else (self.family.variances(precision) * blur.variance[:, None]).sum(-1)
        peak = (offset - (log_det + self.coupled * LOG_2PI + blur_trace) / 2)[..., None]
        gappy, sharp = _lacks_any(rows), (offset - (log_det + self.coupled * LOG_2PI) / 2)[..., None]
        if self.expands and not gappy:
            scores_of, sums_of = expanded(rows.values, offset.size // len(rows.values))
            linear = self.family.apply(precision, cells.mean)
            quadratic = precision * (np.eye(self.coupled, dtype=linear.dtype) / 2 - 1)
            constant = peak - (linear * cells.mean).sum(-1, keepdims=True) / 2
            scores = scores_of(self._packed(quadratic, linear, constant))
            return Observation(scores, lambda links, _=None: sums_of(links), sharp)
        if gappy:
            deviations, gain, spared, uncertainty, _ = condition(rows, cells.mean, precision, blur and blur.variance)
            peak, sharp = peak + (gain + spared), sharp + gain
        else:
            deviations = rows.values[:, None] - cells.mean[..., None]
        if cells.whitener is None:
            terms = deviations * matmul(precision, deviations)
        else:
            terms = matmul(cells.whitener, deviations) ** 2

        def collect(links: Array, hidden: Array | None = None) -> Array:
            points = deviations + cells.mean[..., None] if self.expands else deviations
            weighted = points * links[..., None, :]
            second = matmul(weighted, points.mT) + (uncertainty(links, hidden) if gappy else 0)
            return self._packed(second, weighted.sum(-1), links.sum(-1, keepdims=True))

        return Observation(peak - terms.sum(-2) / 2, collect, sharp)

    def unpack(self, sums: Array) -> Pair:
        place = pair_places(self.coupled)[1]
        return sums.take(place[-1, :-1], -1, mode="clip"), sums.take(place[:-1, :-1], -1, mode="clip")

    def collapsed(self, cells: Normal, blur: NormalBlur, varying: np.ndarray) -> np.ndarray:
        excess = cells.covariance - 2 * self.family.from_variances(blur.variance[:, None])
        excess = np.where(self.family.outer(varying, varying)[:, None], excess, np.eye(self.coupled))
        return np.isnan(self.family.invert(excess)[1])  # which is not positive definite

    def unknown(self, rows: Rows, cells: Normal) -> Pair:
        if not _lacks_any(rows):
            return cells.mean[..., None], 0 * cells.mean[..., None]
        found = condition(rows, cells.mean, self.family.inverse(cells)[0], None)
        return found.deviations + cells.mean[..., None], found.variances()
