"""Rows with missing values under full Gaussians.

With the precision P at hand, a row that lacks the columns m needs only `C = (P_mm)⁻¹`, their conditional
covariance. Such small matrices are `(..., m, m, rows)`, so that all arithmetic runs along the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.normal import LOG_2PI, Pair


def invert_along_rows(matrices: Array) -> Pair:
    """Return inverses and log-determinants, by Gauss-Jordan elimination with one rank-one update for each pivot."""
    xp = namespace(matrices)
    size = matrices.shape[-2]

    def eliminate(i: int, state: Pair) -> Pair:
        swept, log_det = state
        pivot = swept[..., i, i, :]
        others = (xp.arange(size) != i).astype(swept.dtype)[:, None]
        row = swept[..., i, :, :] * others + (others - 1)
        update = row[..., None, :] * (row / pivot[..., None, :])[..., None, :, :]
        return swept * (others[:, None] * others) - update, log_det + xp.log(pivot)

    swept, log_det = kernels(matrices).for_loop(0, size, eliminate, (matrices, xp.zeros_like(matrices.sum((-3, -2)))))
    return -swept, log_det


class Conditioned(NamedTuple):
    deviations: Array
    """`(fits, cells, columns, rows)` from each cell's mean, with conditional means for the missing values."""
    peak_gain: Array
    """`(fits, cells, rows)`: what marginalising adds to each cell's log-density at its mean."""
    blur_gain: Array | float
    """`(fits, cells, rows)`: the cost of the blur that the missing values do not have."""
    uncertainty: Callable[[Array, Array | None], Array]
    """From the arguments of `collect` to what the missing values add to the `(fits, cells, d, d)` second moments."""
    variances: Callable[[], Array]
    """Gives the conditional variances, shaped as the deviations. They are 0 for observed values."""


def _pair_places(missing: Array, width: int) -> Array:
    """`(fits, m, m, rows)`: the place of each pair of missing columns in a flattened `(width, width)` matrix.

    Padding gets two places after the matrix, one off the diagonal and one on it.
    """
    xp = namespace(missing)
    is_real = missing < width
    padding = width * width + xp.eye(missing.shape[-2], dtype=missing.dtype)[..., None]
    return xp.where(is_real[:, None] & is_real[:, :, None], missing[:, :, None] * width + missing[:, None], padding)


def condition(rows: Rows, mean: Array, precision: Array, blur: Array | None) -> Conditioned:
    """Condition each cell on each row's observed values. `blur` holds `(fits, columns)` variances."""
    assert rows.missing is not None
    xp, library = namespace(mean), kernels(mean)
    fits, cells, width = mean.shape
    pairs = _pair_places(rows.missing, width)
    places = pairs.reshape(len(pairs), -1)

    def among_missing(matrices: Array, padding_diagonal: float) -> Array:
        spare = xp.broadcast_to(xp.asarray([0, padding_diagonal], dtype=mean.dtype), (fits, cells, 2))
        flat = xp.concat([matrices.reshape(fits, cells, -1), spare], axis=-1)
        return library.gather(flat, places).reshape(fits, cells, *pairs.shape[1:])

    def product(first: Array, second: Array) -> Array:
        return xp.einsum("...ijn,...jkn->...ikn", first, second)

    covariance, log_det = invert_along_rows(among_missing(precision, 1))
    # (fits, 1, m, columns, rows): 1 where a row's m-th missing value is in that column.
    selector = (rows.missing[:, :, None] == xp.arange(width)[:, None]).astype(mean.dtype)[:, None]
    deviations = xp.where(xp.isnan(rows.values[:, None]), 0, rows.values[:, None] - mean[..., None])
    gradient = xp.einsum("...mdn,...dn->...mn", selector, matmul(precision, deviations))
    deviations -= xp.einsum("...mdn,...mn->...dn", selector, xp.einsum("...ijn,...jn->...in", covariance, gradient))
    missing_count = (rows.missing < width).sum(-2, keepdims=True, dtype=mean.dtype)
    peak_gain = (missing_count * LOG_2PI - log_det) / 2
    blur_gain = 0.0
    if blur is not None:
        blurred_precision = precision * blur[:, None, None]
        carried_blur = product(covariance, among_missing(matmul(blurred_precision, precision), 0))
        blur_gain = carried_blur.diagonal(0, -3, -2).sum(-1) / 2

    def total(matrices: Array, weights: Array) -> Array:
        weighted = (matrices * weights[:, :, None, None]).reshape(fits, cells, -1)
        return library.scatter_sum(weighted, places, width * width + 2)[..., :-2].reshape(precision.shape)

    def uncertainty(weights: Array, hidden: Array | None) -> Array:
        # Filling maps a row by `I − CP`, and so its blur B to `B − CPB − BPC + CPBPC`.
        unknown = total(covariance, weights)
        crossed = matmul(unknown, blurred_precision)
        if hidden is not None:
            unknown = total(covariance, hidden)
        return unknown - crossed - crossed.mT + total(product(carried_blur, covariance), weights)

    def variances() -> Array:
        return xp.einsum("...mdn,...nm->...dn", selector, covariance.diagonal(0, -3, -2))

    return Conditioned(deviations, peak_gain, blur_gain, uncertainty, variances)
