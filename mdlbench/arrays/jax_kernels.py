"""What the array API lacks, for JAX. `numpy_kernels` says what each function does.

A LAPACK call costs more than the whole arithmetic of a tiny matrix. Up to `_UNROLLED` columns the
algorithms are therefore spelled out entry by entry, which XLA turns into loops along the fits.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.nn import softplus as softplus
from jax.scipy.special import digamma as digamma
from jax.scipy.special import gammaln as gammaln

from mdlbench.arrays.numpy_kernels import pair_order

xp, exp, while_loop, for_loop = jnp, jnp.exp, jax.lax.while_loop, jax.lax.fori_loop
_UNROLLED, _SWEPT = 4, 32
_SWEEPS = 5  # of Jacobi rotations, which bring a 4 × 4 matrix within rounding of diagonal


def first_largest(scores: Array) -> Array:
    # No test of equality with the maximum: XLA may work the scores out twice, and round them differently.
    if scores.shape[-2] > _SWEPT:
        return scores.argmax(-2)
    best, index = scores[..., 0, :], jnp.zeros_like(scores[..., 0, :])
    for i in range(1, scores.shape[-2]):
        best, index = jnp.maximum(best, scores[..., i, :]), jnp.where(scores[..., i, :] > best, i, index)
    return index.astype(jnp.int32)


def matmul(first: Array, second: Array) -> Array:
    size = first.shape[-1]
    if max(size, second.shape[-1]) > _UNROLLED:
        return jnp.matmul(first, second)
    terms = [first[..., :, i, None] * second[..., None, i, :] for i in range(size)]
    return sum(terms[1:], terms[0])


def weighted_sums(weights: Array, features: Array) -> Array:
    # XLA takes up to three times as long the other way round, and ten times if it folds the transpose into the product.
    return jax.lax.optimization_barrier(jnp.einsum("...pn,...kn->...pk", features, weights)).mT


def pair_products(rows: Array) -> Array:
    extended = jnp.concat([rows, jnp.ones_like(rows[..., :1, :])], axis=-2)
    first, second = pair_order(extended.shape[-2])
    return extended[..., first, :] * extended[..., second, :]


def _assemble(rows: list[list[Array]]) -> Array:
    entries = jnp.stack([entry for row in rows for entry in row], -1)
    return entries.reshape(*entries.shape[:-1], len(rows), -1)


def factor(matrices: Array) -> tuple[Array, Array]:
    size = matrices.shape[-1]
    if size > _UNROLLED:
        roots = jax.lax.linalg.cholesky(matrices, symmetrize_input=False)
        unit = jnp.broadcast_to(jnp.eye(size, dtype=roots.dtype), roots.shape)
        return roots, jax.lax.linalg.triangular_solve(roots, unit, left_side=True, lower=True)
    zero = jnp.zeros(matrices.shape[:-2], matrices.dtype)
    lower, inverse = [[zero] * size for _ in range(size)], [[zero] * size for _ in range(size)]
    for i in range(size):
        for j in range(i):
            lower[i][j] = (matrices[..., i, j] - sum(lower[i][m] * lower[j][m] for m in range(j))) * inverse[j][j]
        lower[i][i] = jnp.sqrt(matrices[..., i, i] - sum(lower[i][m] * lower[i][m] for m in range(i)))
        inverse[i][i] = 1 / lower[i][i]
        for j in range(i):
            inverse[i][j] = -inverse[i][i] * sum(lower[i][m] * inverse[m][j] for m in range(j, i))
    return _assemble(lower), _assemble(inverse)


def invert(matrices: Array) -> tuple[Array, Array]:
    return _invert_by_factors(matrices) if matrices.shape[-1] > _SWEPT else invert_anywhere(matrices)


def log_determinant(matrices: Array) -> Array:
    return invert_anywhere(matrices)[1]


def _invert_by_factors(matrices: Array) -> tuple[Array, Array]:
    roots, whiteners = factor(matrices)
    return matmul(whiteners.mT, whiteners), 2 * jnp.log(jnp.linalg.diagonal(roots)).sum(-1)


def invert_anywhere(matrices: Array) -> tuple[Array, Array]:
    size = matrices.shape[-1]
    if size <= _UNROLLED:
        return _invert_by_factors(matrices)

    def eliminate(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, log_det = state
        pivot, here = swept[..., i, i], jnp.arange(size) == i
        row = jnp.where(here, -1, swept[..., i, :])
        update = row[..., None] * row[..., None, :] * (1 / pivot[..., None, None])
        return jnp.where(here[:, None] | here, 0, swept) - update, log_det + jnp.log(pivot)

    swept, log_det = for_loop(0, size, eliminate, (matrices, jnp.zeros(matrices.shape[:-2], matrices.dtype)))
    return -swept, log_det


def invert_along_rows(matrices: Array) -> tuple[Array, Array]:
    size = matrices.shape[-2]

    def eliminate(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, log_det = state
        pivot = swept[..., i, i, :]
        others = (jnp.arange(size) != i).astype(swept.dtype)[:, None]
        row = swept[..., i, :, :] * others + (others - 1)
        update = row[..., None, :] * (row / pivot[..., None, :])[..., None, :, :]
        return swept * (others[:, None] * others) - update, log_det + jnp.log(pivot)

    swept, log_det = for_loop(0, size, eliminate, (matrices, jnp.zeros_like(matrices.sum((-3, -2)))))
    return -swept, log_det


def _rotation(first: Array, second: Array, cross: Array) -> tuple[Array, Array]:
    """The tangent and cosine of the Jacobi rotation that diagonalises a 2 × 2 matrix."""
    half_difference = (second - first) / 2
    reach = jnp.abs(half_difference) + jnp.sqrt(half_difference * half_difference + cross * cross)
    tangent = jnp.where(half_difference < 0, -cross, cross) / jnp.where(reach > 0, reach, 1)
    return tangent, 1 / jnp.sqrt(1 + tangent * tangent)


def _rotate_pairs(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
    """Of `(4, 4, fits)` matrices and their vectors, rotate rows 0 with 2 and 1 with 3. Then move rows 1 to 3 round."""
    matrices, vectors = state
    tangent, cosine = _rotation(
        *(jnp.stack([matrices[i, j], matrices[i + 1, j + 1]]) for i, j in ((0, 0), (2, 2), (2, 0)))
    )
    cosine, sine = jax.lax.optimization_barrier((cosine[:, None], (tangent * cosine)[:, None]))

    def rotate(rows: Array) -> Array:
        upper, lower = cosine * rows[:2] - sine * rows[2:], sine * rows[:2] + cosine * rows[2:]
        return jnp.concat([upper[:1], lower, upper[1:]])

    return rotate(rotate(matrices).swapaxes(0, 1)), rotate(vectors)


def eigh(matrices: Array) -> tuple[Array, Array]:
    size = matrices.shape[-1]
    if size > _UNROLLED or size == 1:
        return jax.lax.linalg.eigh(matrices, symmetrize_input=False)[::-1]
    if size == 2:
        first, second, cross = matrices[..., 0, 0], matrices[..., 1, 1], matrices[..., 1, 0]
        tangent, cosine = _rotation(first, second, cross)
        values = jnp.stack([first - tangent * cross, second + tangent * cross], -1)
        return values, _assemble([[cosine, tangent * cosine], [-tangent * cosine, cosine]])
    flat = jnp.pad(matrices.reshape(-1, size, size).transpose(1, 2, 0), [(0, 4 - size)] * 2 + [(0, 0)])
    unit = jnp.broadcast_to(jnp.eye(4, dtype=flat.dtype)[..., None], flat.shape)
    values, vectors = (
        each[:size, :size].T.reshape(matrices.shape) for each in for_loop(0, 3 * _SWEEPS, _rotate_pairs, (flat, unit))
    )
    return jnp.linalg.diagonal(values), vectors


def segments(entries: Array, lengths: tuple[int, ...], largest: bool = False) -> Array:
    reduce, owners = jax.ops.segment_max if largest else jax.ops.segment_sum, np.arange(len(lengths)).repeat(lengths)
    return jnp.moveaxis(reduce(jnp.moveaxis(entries, -1, 0), owners, len(lengths), indices_are_sorted=True), 0, -1)


def gather(tables: Array, index: Array) -> Array:
    return jnp.take_along_axis(tables, index[:, None], -1)


def add_at(tables: Array, index: Array, values: Array) -> Array:
    return tables + scatter_sum(values.reshape(*values.shape[:2], -1), index.reshape(len(index), -1), tables.shape[-1])


def scatter_sum(values: Array, index: Array, size: int) -> Array:
    tables = jax.ShapeDtypeStruct((*values.shape[:2], size), values.dtype)
    return jax.linear_transpose(lambda tables: gather(tables, index), tables)(values)[0]
