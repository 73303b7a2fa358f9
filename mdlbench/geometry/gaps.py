"""Rows with missing values under full Gaussians.

With the precision P at hand, a row that lacks the columns m needs only `C = (P_mm)⁻¹`, their conditional
covariance. Its small matrices are `(..., m, m, rows)`, so that all arithmetic runs along the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.geometry.gaussian import LOG_2PI, Pair
from mdlbench.geometry.observer import Rows


def invert_along_rows(matrices: Array) -> Pair:
    """Inverses and log-determinants by Gauss-Jordan elimination, with one rank-one update for each pivot."""
    xp, size = namespace(matrices), matrices.shape[-2]

    def eliminate(i: int, state: Pair) -> Pair:
        swept, log_det = state
        pivot, others = swept[..., i, i, :], (xp.arange(size) != i).astype(swept.dtype)[:, None]
        row = swept[..., i, :, :] * others + (others - 1)
        update = row[..., None, :] * (row / pivot[..., None, :])[..., None, :, :]
        return swept * (others[:, None] * others) - update, log_det + xp.log(pivot)

    swept, log_det = kernels(matrices).for_loop(0, size, eliminate, (matrices, xp.zeros_like(matrices.sum((-3, -2)))))
    return -swept, log_det


class Conditioned(NamedTuple):
    deviations: Array  # (fits, cells, columns, rows), with conditional means in the gaps
    gain: Array  # what marginalising adds to each cell's peak
    spared: Array | float  # the cost of the blur that the gaps lack
    uncertainty: Callable[[Array, Array | None], Array]  # what the gaps add to the second moments of blurred rows
    variances: Callable[[], Array]  # shaped as the deviations, and 0 outside the gaps


def condition(rows: Rows, mean: Array, precision: Array, blur: Array | None) -> Conditioned:
    """What the cells make of the gaps, for `(fits, columns)` variances of blur."""
    assert rows.gaps is not None
    xp, library, gaps, (fits, cells, width) = namespace(mean), kernels(mean), rows.gaps, mean.shape
    real, most = gaps < width, gaps.shape[-2]
    # Each pair of gaps has a place in a flat matrix. Padding gets two more places, that make it a unit matrix.
    padding = width * width + xp.eye(most, dtype=gaps.dtype)[..., None]
    pairs = xp.where(real[:, None] & real[:, :, None], gaps[:, :, None] * width + gaps[:, None], padding)
    places = pairs.reshape(len(pairs), -1)

    def among_gaps(matrices: Array, diagonal: float) -> Array:
        spare = xp.broadcast_to(xp.asarray([0, diagonal], dtype=mean.dtype), (fits, cells, 2))
        flat = xp.concat([matrices.reshape(fits, cells, -1), spare], axis=-1)
        return library.gather(flat, places).reshape(fits, cells, *pairs.shape[1:])

    conditional, log_det = invert_along_rows(among_gaps(precision, 1))
    lacks = (gaps[:, :, None] == xp.arange(width)[:, None]).astype(mean.dtype)[:, None]
    deviations = xp.where(xp.isnan(rows.values[:, None]), 0, rows.values[:, None] - mean[..., None])
    pull = xp.einsum("...mdn,...dn->...mn", lacks, matmul(precision, deviations))
    deviations -= xp.einsum("...mdn,...mn->...dn", lacks, xp.einsum("...ijn,...jn->...in", conditional, pull))
    gain = (real.sum(-2, keepdims=True, dtype=mean.dtype) * LOG_2PI - log_det) / 2
    spared = 0.0
    if blur is not None:
        blurred = precision * blur[:, None, None]
        carried = xp.einsum("...ijn,...jkn->...ikn", conditional, among_gaps(matmul(blurred, precision), 0))
        spared = carried.diagonal(0, -3, -2).sum(-1) / 2

    def uncertainty(links: Array, hidden: Array | None) -> Array:
        def total(matrices: Array, links: Array = links) -> Array:
            weighted = (matrices * links[:, :, None, None]).reshape(fits, cells, -1)
            return library.scatter_sum(weighted, places, width * width + 2)[..., :-2].reshape(precision.shape)

        # Filling maps a row by `I − CP`, and so its blur B to `B − CPB − BPC + CPBPC`.
        unknown = total(conditional)
        crossed, unknown = matmul(unknown, blurred), unknown if hidden is None else total(conditional, hidden)
        return unknown - crossed - crossed.mT + total(xp.einsum("...ijn,...jkn->...ikn", carried, conditional))

    def variances() -> Array:
        return xp.einsum("...mdn,...nm->...dn", lacks, conditional.diagonal(0, -3, -2))

    return Conditioned(deviations, gain, spared, uncertainty, variances)
