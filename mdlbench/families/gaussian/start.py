"""The moments from which Gaussian cells start, and the "auto" blur that follows from them."""

from typing import NamedTuple

from mdlbench.arrays import Array, matmul, namespace, ratio, trees
from mdlbench.families.base.rows import Rows, blur_floor
from mdlbench.families.gaussian.normal import NormalBlur

AUTO_BLUR_SHARE = 1e-3  # of the start's variance within cells


class ColumnMoments(NamedTuple):
    """Each is `(fits, starts, cells, columns)`, over a column's observed values."""

    mass: Array
    mean: Array
    variance: Array


def _column_moments(rows: Rows, responsibilities: Array) -> ColumnMoments:
    """They are exact if each row has one cell."""
    xp = namespace(responsibilities)
    values = rows.zero_filled()[:, None]
    observed = None if rows.missing is None else rows.observed()[:, None]
    mass = responsibilities.sum(-1, keepdims=True) if observed is None else matmul(responsibilities, observed.mT)
    mean = ratio(matmul(responsibilities, values.mT), mass)
    row_weights = responsibilities.sum(-2, keepdims=True)
    mean_of_own_cell = matmul(mean.mT, responsibilities / xp.where(row_weights > 0, row_weights, 1))
    squares = (values - mean_of_own_cell) ** 2
    if observed is not None:
        squares = squares * observed
    return ColumnMoments(mass, mean, ratio(matmul(responsibilities, squares.mT), mass))


def _variance_within(moments: ColumnMoments) -> Array:
    """`(fits, columns)`: the least over the starts of the variance within cells. Infinite if it is only rounding."""
    mass, mean, variance = moments
    xp = namespace(mean)
    scatter = (mass * variance).sum(-2)
    rounding = (mass * mean * mean).sum(-2) * (100 * xp.finfo(mean.dtype).eps) ** 2
    return xp.where(scatter > rounding, scatter / mass.sum(-2), xp.inf).min(1)


def starting_moments(rows: Rows, responsibilities: Array, blur: Array) -> tuple[Array, Array, NormalBlur]:
    """Return the `(fits, starts, cells, columns)` means and blurred variances, and the blur. See `Family.start`."""
    xp = namespace(responsibilities)
    of_cells = _column_moments(rows, responsibilities)
    of_table = _column_moments(rows, responsibilities[:, :1].sum(-2, keepdims=True))
    # A column that is constant inside every cell has no spread of its own: fall back on wider ones.
    spread = _variance_within(of_cells)
    for fallback in (_variance_within(of_table), 1):
        spread = xp.where(xp.isfinite(spread), spread, fallback)
    asked = xp.where(xp.isnan(blur[:, None]), AUTO_BLUR_SHARE * spread, blur[:, None])
    blur_variance = xp.maximum(asked, blur_floor(responsibilities) * spread)

    mass, mean, variance = trees.select(responsibilities.sum(-1) > 0, of_cells, of_table)
    variance = xp.where(mass > 0, variance, spread[:, None, None]) + blur_variance[:, None, None]
    return mean, variance, NormalBlur(blur_variance, spread)
