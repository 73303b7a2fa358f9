"""What the array API lacks, for NumPy. A matrix that is not positive definite gives NaN, as it does in JAX."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csc_array, csr_array
from scipy.special import digamma as digamma
from scipy.special import gammaln as gammaln

from mdlbench.arrays import blas

xp = np
State = TypeVar("State")
_SWEPT = 14  # up to this size, a LAPACK call for each matrix costs more than eliminating in all at once
# A sparse product is the faster from so many columns on, if less than this share of the weights matter.
WIDE = 256
_SPARSE = 0.08
_SPARSE_FOR_SQUARES = 0.5
_ABOVE_UNDERFLOW = 25  # nats


def while_loop(going: Callable[[State], np.ndarray], advance: Callable[[State], State], state: State) -> State:
    while going(state):
        state = advance(state)
    return state


def for_loop(first: int, end: int, advance: Callable[[int, State], State], state: State) -> State:
    for index in range(first, end):
        state = advance(index, state)
    return state


def first_largest(scores: np.ndarray) -> np.ndarray:
    """`argmax(-2)` in a small integer type, by two plain reductions, which vectorise along the last axis."""
    last = scores.shape[-2] - 1
    countdown = np.arange(last, -1, -1).astype(np.min_scalar_type(last))[:, None]
    return last - ((scores == scores.max(-2, keepdims=True)) * countdown).max(-2)


def exp(exponents: np.ndarray) -> np.ndarray:
    """In place, for exponents up to 0. Results near underflow become 0, or they and their products would be slow."""
    lowest = np.full(1, np.log(np.finfo(exponents.dtype).tiny) + _ABOVE_UNDERFLOW, exponents.dtype)
    np.exp(np.maximum(exponents, lowest, out=exponents), out=exponents)
    exponents -= np.exp(lowest)
    return exponents


def softplus(values: np.ndarray) -> np.ndarray:
    """`ln(1 + exp(values))`, five times as fast as by `logaddexp`."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


def matmul(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    if first.ndim >= second.ndim and math.prod(second.shape[:-2]) == 1:  # shared by all fits: one large product
        product = first.reshape(-1, first.shape[-1]) @ second.reshape(second.shape[-2:])
        return product.reshape(*first.shape[:-1], -1)
    return first @ second


def _sparse_weights(weights: np.ndarray, most_share: float) -> csr_array | None:
    """A `(fits · cells, rows)` matrix without the weights that vanish in rounding beside a cell's largest.

    It is None if more than this share of them is left.
    """
    flat = weights.reshape(-1, rows := weights.shape[-1])
    is_left = flat > np.finfo(weights.dtype).eps / 16 * flat.max(-1, keepdims=True)
    if np.count_nonzero(is_left) > most_share * flat.size:
        return None
    places = np.flatnonzero(is_left)
    return csr_array(
        (flat.take(places), places % rows, places.searchsorted(rows * np.arange(len(flat) + 1))), flat.shape
    )


def weighted_sums(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Each cell's weighted sum of `(..., features, rows)`."""
    by_rows = len(features) == 1 and features.shape[1] >= WIDE and features.mT.flags.c_contiguous
    if by_rows and (few := _sparse_weights(weights, _SPARSE)) is not None:
        return (few.tocsc() @ features[0].T).reshape(*weights.shape[:-1], -1)
    return matmul(weights, features.mT)


def sparse_weighted_squares(weights: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    """Each cell's weighted sum of the outer products of `(fits or 1, d, rows)`; or None, if most weights matter."""
    if (few := _sparse_weights(weights, _SPARSE_FOR_SQUARES)) is None:
        return None
    squares, points = np.empty((*weights.shape[:2], *rows.shape[1:2] * 2), rows.dtype), np.ascontiguousarray(rows.mT)
    roots = np.sqrt(few.data)[:, None]
    for (fit, cell), (first, end) in zip(np.ndindex(weights.shape[:2]), pairwise(few.indptr), strict=True):
        scaled = points[fit % len(points)].take(few.indices[first:end], 0)
        scaled *= roots[first:end]
        np.matmul(scaled.T, scaled, out=squares[fit, cell])  # of which BLAS works out one triangle
    return squares


def pair_order(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The two factors of each of the `pair_products`."""
    turns, first = np.divmod(np.arange(size * (size + 1) // 2), size)
    return first, (first + turns) % size


def pair_products(rows: np.ndarray) -> np.ndarray:
    """For `(..., d, rows)`, the products of all pairs from `(x, 1)`.

    Each entry is paired with itself, then with the next, and so on round, so that both factors are contiguous.
    """
    *lead, width, count = rows.shape
    size = width + 1
    ring = np.empty((*lead, size + size // 2, count), rows.dtype)
    ring[..., :width, :], ring[..., width, :], ring[..., size:, :] = rows, 1, rows[..., : size // 2, :]
    # Each of its turns is a view of the ring that begins one entry later.
    turned = np.ndarray((*lead, size // 2 + 1, size * count), ring.dtype, ring, strides=ring.strides)
    return (turned * turned[..., :1, :]).reshape(*lead, -1, count)[..., : size * (size + 1) // 2, :]


def factor(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lower Cholesky factors, and their inverses."""
    try:
        roots = np.linalg.cholesky(matrices)
        return roots, np.linalg.inv(roots)
    except np.linalg.LinAlgError:
        both = np.full((2, *matrices.shape), np.nan, matrices.dtype)
        for index, some in enumerate(matrices if matrices.ndim > 2 else ()):
            both[:, index] = factor(some)
        return both[0], both[1]


def invert_along_rows(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`invert` for `(..., size, size, rows)` matrices."""
    inverses, log_determinants = _eliminate(np.moveaxis(matrices, (-3, -2), (0, 1)).copy())
    return np.moveaxis(inverses, (0, 1), (-3, -2)), log_determinants


def _eliminate(swept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Invert `(size, size, ...)` matrices in place, by Gauss-Jordan elimination in all of them at once."""
    update, pivots = np.empty_like(swept), np.empty_like(swept[0])
    for i in range(len(swept)):
        row, pivots[i] = swept[i].copy(), swept[i, i]
        row[i], swept[i], swept[:, i] = -1, 0, 0
        swept -= np.multiply(row[:, None], row / pivots[i], out=update)
    return np.negative(swept, out=swept), np.log(pivots).sum(0)


def invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses, and the log-determinants of the matrices themselves."""
    size = matrices.shape[-1]
    flat = matrices.reshape(-1, size, size)
    if size <= _SWEPT:
        inverses, log_determinants = _eliminate(flat.transpose(1, 2, 0).copy())
        inverses = np.ascontiguousarray(inverses.transpose(2, 0, 1))
    else:
        inverses, log_determinants = _invert_one_by_one(flat)
    return inverses.reshape(matrices.shape), log_determinants.reshape(matrices.shape[:-2])


def _invert_one_by_one(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cholesky, invert_root = lapack.get_lapack_funcs(("potrf", "trtri"), (matrices,))
    whiteners = np.empty_like(matrices)
    with blas.one_thread():  # or SciPy's BLAS threads would wait for NumPy's
        for index, matrix in enumerate(matrices):
            root, failed = cholesky(matrix.T, lower=True)
            whiteners[index] = np.nan if failed else invert_root(root, lower=True, overwrite_c=True)[0].T
    return whiteners @ whiteners.mT, -2 * np.log(whiteners.diagonal(0, 1, 2)).sum(1)


def invert_anywhere(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`invert`, in a form that JAX may run beside another: jaxlib can deadlock on two LAPACK calls at once."""
    return invert(matrices)


def log_determinant(matrices: np.ndarray) -> np.ndarray:
    """It too may run anywhere."""
    try:
        return 2 * np.log(np.linalg.cholesky(matrices).diagonal(0, -2, -1)).sum(-1)
    except np.linalg.LinAlgError:
        return invert(matrices)[1]


def eigh(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Eigenvalues, in no particular order, and the eigenvectors as columns."""
    sound = np.isfinite(matrices).all((-2, -1))[..., None]
    values, vectors = np.linalg.eigh(np.where(sound[..., None], matrices, 0))
    return np.where(sound, values, np.nan), vectors


def segments(entries: np.ndarray, lengths: tuple[int, ...], largest: bool = False) -> np.ndarray:
    """The sums, or the largest entries, of consecutive runs along the last axis."""
    return (np.maximum if largest else np.add).reduceat(entries, np.cumsum((0, *lengths[:-1])), -1)


def gather(tables: np.ndarray, index: np.ndarray) -> np.ndarray:
    """`tables[fit, cell, index[fit, i]]`."""
    return tables.take(index[0], -1) if len(index) == 1 else np.take_along_axis(tables, index[:, None], -1)


def add_at(tables: np.ndarray, index: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Add `values[fit, cell, turn, i]` to `tables[fit, cell, index[fit, turn, i]]`, perhaps in place.

    Within a turn, no index repeats.
    """
    for fit, turn in np.ndindex(index.shape[:2]):
        fits = np.s_[:] if len(index) == 1 else np.s_[fit : fit + 1]
        tables[fits, :, index[fit, turn]] += values[fits, :, turn]
    return tables


def scatter_sum(values: np.ndarray, index: np.ndarray, size: int) -> np.ndarray:
    """The transpose of `gather`, into tables of this size."""
    fits, cells, count = values.shape
    if len(index) == 1:
        spread = csc_array((np.ones(count, values.dtype), index[0], np.arange(count + 1)), (size, count))
        return (spread @ values.reshape(-1, count).T).T.reshape(fits, cells, size)
    bins = index[:, None] + size * np.arange(fits * cells).reshape(fits, cells, 1)
    sums = np.bincount(bins.ravel(), values.ravel(), fits * cells * size)
    return sums.reshape(fits, cells, size).astype(values.dtype)
