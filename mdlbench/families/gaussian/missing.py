"""Rows with missing values under full Gaussians.

With the precision P at hand, a row that lacks the columns m needs only `C = (P_mm)⁻¹`, their conditional
covariance. Such small matrices are `(..., m, m, rows)`, so that all arithmetic runs along the rows.
"""

from collections.abc import Callable
from typing import NamedTuple

from mdlbench.arrays import Array, kernels, matmul, namespace
from mdlbench.families.base.rows import Rows
from mdlbench.families.gaussian.normal import LOG_2PI


class Conditioned(NamedTuple):
    deviations: Array
    """`(fits, cells, columns, rows)` from each cell's mean, with conditional means for the missing values."""
    distances: Array
    """`(fits, cells, rows)`: the observed values' squared Mahalanobis distances."""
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

    # Each missing value's place in a flattened `(columns, rows)` array. Padding points at the last column.
    is_real = (rows.missing < width)[:, None]
    count = rows.values.shape[-1]
    value_places = xp.minimum(rows.missing, width - 1) * count + xp.arange(count)

    def with_missing(values: Array, at_missing: Array) -> Array:
        flat = library.add_at(values.reshape(fits, cells, -1), value_places, at_missing * is_real)
        return flat.reshape(values.shape)

    covariance, log_det = library.invert_along_rows(among_missing(precision, 1))
    deviations = rows.zero_filled()[:, None] - mean[..., None]
    deviations *= rows.observed()[:, None]
    gradient = matmul(precision, deviations)
    of_missing = library.gather(gradient.reshape(fits, cells, -1), value_places.reshape(len(pairs), -1))
    shifts = -xp.einsum("...ijn,...jn->...in", covariance, of_missing.reshape(fits, cells, -1, count))
    deviations = with_missing(deviations, shifts)
    # At its conditional means a row's gradient is 0 in the missing columns, so the old gradient still serves.
    distances = xp.einsum("...dn,...dn->...n", deviations, gradient)
    missing_count = (rows.missing < width).sum(-2, keepdims=True, dtype=mean.dtype)
    peak_gain = (missing_count * LOG_2PI - log_det) / 2
    blur_gain = 0.0
    if blur is not None:
        blurred_precision = precision * blur[:, None, None]
        blur_among_missing = among_missing(matmul(blurred_precision, precision), 0)
        blur_gain = xp.einsum("...ijn,...ijn->...n", covariance, blur_among_missing) / 2

    def total(matrices: Array, weights: Array) -> Array:
        weighted = (matrices * weights[:, :, None, None]).reshape(fits, cells, -1)
        return library.scatter_sum(weighted, places, width * width + 2)[..., :-2].reshape(precision.shape)

    def uncertainty(weights: Array, hidden: Array | None) -> Array:
        # Filling maps a row by `I − CP`, and so its blur B to `B − CPB − BPC + CPBPC`.
        unknown = total(covariance, weights)
        crossed = matmul(unknown, blurred_precision)
        if hidden is not None:
            unknown = total(covariance, hidden)
        carried = product(product(covariance, blur_among_missing), covariance)
        return unknown - crossed - crossed.mT + total(carried, weights)

    def variances() -> Array:
        return with_missing(xp.zeros_like(deviations), covariance.diagonal(0, -3, -2).mT)

    return Conditioned(deviations, distances, peak_gain, blur_gain, uncertainty, variances)
