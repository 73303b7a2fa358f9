"""Independent columns of overdispersed counts, with variance `mean + mean² / dispersion`.

A count is Poisson, with its rate multiplied by a hidden Gamma variable u of mean 1, whose shape is the dispersion r.
Each cell of layer 1 learns an r for each column from its rows. Links see only the means, as Poisson rates.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mdlbench.arrays import Array, kernels, namespace, ratio, trees
from mdlbench.families.base.family import EStep
from mdlbench.families.base.independent import interior
from mdlbench.families.base.rows import Rows
from mdlbench.families.poisson import IMPOSSIBLE_DISPERSION, Counts, Poisson, log_mass

_LEAST_DISPERSION = 1e-3
# With a dispersion of so many times the mean, or 1 if that is more, a cell's variance is within 1% of a Poisson's.
_MOST_DISPERSION_A_COUNT = 100


class CountSums(NamedTuple):
    """Each is `(fits, cells, columns)`, summed over the rows by their responsibilities."""

    counts: Array
    found: Array  # of u − 1 − ln u, for u at its posterior mean. It grows with the counts' spread
    expected: Array  # what `found` would be if the dispersion were the likeliest


def _log_minus_digamma(values: Array) -> Array:
    return namespace(values).log(values) - kernels(values).digamma(values)


def _dispersion_for(mean: Array, variance_ratio: Array) -> Array:
    """The dispersion at which the variance is so many times the mean, within its limits."""
    xp = namespace(mean)
    most = _MOST_DISPERSION_A_COUNT * xp.maximum(mean, 1)
    return xp.clip(ratio(mean, variance_ratio - 1, most), _LEAST_DISPERSION, most)


@dataclass(frozen=True, kw_only=True)
class NegativeBinomial(Poisson):
    name = "negative_binomial"
    title = "negative binomial"
    stored_dispersion = "dispersion"
    row_parameters = ("dispersion",)
    attribute_names = ("dispersions_",)

    @property
    def dimension(self) -> int:
        return 2 * self.width

    @property
    def row_dimension(self) -> int:
        return self.width

    def footprint(self, most_missing: int | None = None) -> tuple[int, int]:
        return 2 * self.width, 4 * self.width

    def start(self, rows: Rows, responsibilities: Array, blur: Array, soften: bool) -> tuple[Counts, Array]:
        """Cells start as geometric distributions: k-means cuts their tails off, and narrow ones would keep the cut."""
        cells, blur = super().start(rows, responsibilities, blur, soften)
        return Counts(cells.mean, namespace(blur).ones_like(cells.mean)), blur

    def e_step(self, rows: Rows, cells: Counts, offset: Array, blur: Array | None) -> EStep:
        if cells.dispersion is None:
            return super().e_step(rows, cells, offset, blur)
        xp, dtype = namespace(offset), offset.dtype
        # These broadcast to (fits, cells, columns, rows). Differences of log-gammas need float64.
        mean, dispersion = (each[..., None].astype(xp.float64) for each in (interior(cells.mean), cells.dispersion))
        observed = rows.observed()[:, None]
        counts = rows.zero_filled()[:, None].astype(xp.float64)
        if blur is not None:
            counts = counts + self.blurring(blur[:, None, None, None])[1]

        scores = offset[..., None] + (log_mass(counts, mean, dispersion) * observed).sum(-2).astype(dtype)

        def collect(responsibilities: Array) -> CountSums:
            def total(terms: Array) -> Array:
                return (terms * responsibilities[:, :, None]).sum(-1).astype(dtype)

            excess = (counts - mean) / (mean + dispersion)  # the posterior mean of u, less 1
            found = excess - xp.log1p(excess)
            expected = _log_minus_digamma(dispersion) - _log_minus_digamma(counts + dispersion)
            filled = xp.where(observed > 0, counts, mean)
            return CountSums(total(filled), total(found * observed), total(expected * observed))

        return EStep(scores, collect)

    def m_step(self, sums: CountSums, mass: Array, cells: Counts, blur: Array) -> Counts:
        """The likelihood's slope in the dispersion is `expected − found`, so this step stops at its maximum.

        `found / expected` is about the counts' variance over the cell's, which is therefore multiplied by it.
        """
        assert cells.dispersion is not None
        mean = self.inside(sums.counts / mass[..., None])
        variance_ratio = (1 + cells.mean / cells.dispersion) * ratio(sums.found, sums.expected, 1.0)
        return Counts(mean, _dispersion_for(cells.mean, variance_ratio))

    def interpolate(self, pairs: Counts, shares: Array, mean_rate: Array) -> Counts:
        assert pairs.dispersion is not None
        mean, inverse = trees.take(trees.mix(shares, (pairs.mean, 1 / pairs.dispersion)), np.s_[:, :, 0])
        return Counts(mean, 1 / inverse)

    def attributes(self, cells: Counts, units: np.ndarray) -> dict[str, Any]:
        return {"dispersions_": cells.dispersion}

    def column_parameters(self, cells: Counts) -> dict[str, np.ndarray]:
        assert cells.dispersion is not None
        return {"dispersion": cells.dispersion}

    def fault(self, cells: Counts, count: int, is_first_layer: bool) -> str | None:
        if is_first_layer and cells.dispersion is None:
            return IMPOSSIBLE_DISPERSION
        return super().fault(cells, count, is_first_layer)
