"""The diagonal covariance towards which the conjugate link shrinks the top layer's full ones.

Its size is the one that would best predict a row that was left out. The marginal likelihood would choose it too large
wherever columns are closely related, since an inverse Wishart cannot be thin in one direction and wide in the others.
"""

import numpy as np

from mdlbench.arrays import Array, kernels, namespace

_LOG_SIZES = np.linspace(-6, 9, 61)
# Without this prior, the many sizes that are too small to matter would win.
_LOG_PRIOR = -(np.minimum(_LOG_SIZES, 0) ** 2) / 2
_RIDGE_ROWS = 0.03


def root_variances(pooled: Array, count: Array, scatter: Array, dof: Array) -> Array:
    """`(fits, 1, columns)`, for `(fits, cells)` scatters of so many rows, and a prior with this `dof`."""
    xp, library = namespace(scatter), kernels(scatter)
    # Each column's variance given the others. A fraction of a row without correlation keeps that above zero.
    ridge = _RIDGE_ROWS * pooled * np.eye(pooled.shape[-1]) / (count.sum(1) + 1)[:, None, None, None]
    variances = 1 / library.invert_anywhere(pooled + ridge)[0].diagonal(0, -2, -1)

    deviations = xp.sqrt(variances)
    eigenvalues, _ = library.eigh(scatter / (deviations[..., None] * deviations[..., None, :]))
    scores = _left_out_scores(xp.maximum(eigenvalues, 0), count, dof) + _LOG_PRIOR
    odds = xp.exp(scores - scores.max(-1, keepdims=True))
    return variances * xp.exp(odds @ _LOG_SIZES / odds.sum(-1))[:, None, None]


def _left_out_scores(eigenvalues: Array, count: Array, dof: Array) -> Array:
    """`(fits, sizes)`: the sum of the rows' leave-one-out log-densities, as if all had their cell's mean leverage."""
    xp = namespace(eigenvalues)
    eigenvalues, count, dof = eigenvalues[..., None], count[..., None], dof[..., None]
    posterior = eigenvalues + dof[..., None] * np.exp(_LOG_SIZES)  # (fits, cells, columns, sizes)
    leverage = (eigenvalues / posterior).sum(2) / xp.maximum(count, 1)
    of_a_row = (dof + count - 1) * xp.log(xp.maximum(1 - leverage, 1e-12)) - xp.log(posterior).sum(2)
    return (count * of_a_row).sum(1) / 2
