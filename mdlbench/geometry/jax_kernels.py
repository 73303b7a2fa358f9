"""What the array API lacks, for JAX. `numpy_kernels` says what each function does.

A LAPACK call costs more than the whole arithmetic of a tiny matrix. Up to `_UNROLLED` columns the
algorithms are therefore spelled out entry by entry, which XLA turns into loops along the fits.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln as gammaln

xp, exp, while_loop, for_loop = jnp, jnp.exp, jax.lax.while_loop, jax.lax.fori_loop
_UNROLLED, _SWEPT = 4, 32


def matmul(first: Array, second: Array) -> Array:
    size = first.shape[-1]
    if max(size, second.shape[-1]) > _UNROLLED:
        return jnp.matmul(first, second)
    terms = [first[..., :, i, None] * second[..., None, i, :] for i in range(size)]
    return sum(terms[1:], terms[0])


def pair_products(rows: Array) -> Array:
    first, second = np.tril_indices(rows.shape[-2] + 1)
    extended = jnp.concat([rows, jnp.ones_like(rows[..., :1, :])], axis=-2)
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
    size = matrices.shape[-1]
    if not _UNROLLED < size <= _SWEPT:
        roots, whiteners = factor(matrices)
        return matmul(whiteners.mT, whiteners), 2 * jnp.log(jnp.linalg.diagonal(roots)).sum(-1)

    def eliminate(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, log_det = state
        pivot, here = swept[..., i, i], jnp.arange(size) == i
        row = jnp.where(here, -1, swept[..., i, :])
        update = row[..., None] * row[..., None, :] * (1 / pivot[..., None, None])
        return jnp.where(here[:, None] | here, 0, swept) - update, log_det + jnp.log(pivot)

    swept, log_det = for_loop(0, size, eliminate, (matrices, jnp.zeros(matrices.shape[:-2], matrices.dtype)))
    return -swept, log_det


def eigh(matrices: Array) -> tuple[Array, Array]:
    size = matrices.shape[-1]
    if size > 2:
        vectors, values = jax.lax.linalg.eigh(matrices, symmetrize_input=False)
        return values, vectors
    if size == 1:
        return matrices[..., 0], jnp.ones_like(matrices)
    # One Jacobi rotation diagonalises a 2 × 2 matrix.
    first, second, cross = matrices[..., 0, 0], matrices[..., 1, 1], matrices[..., 1, 0]
    gap = (second - first) / 2
    reach = jnp.abs(gap) + jnp.sqrt(gap * gap + cross * cross)
    tangent = jnp.where(gap < 0, -cross, cross) / jnp.where(reach > 0, reach, 1)
    cosine = 1 / jnp.sqrt(1 + tangent * tangent)
    values = jnp.stack([first - tangent * cross, second + tangent * cross], -1)
    return values, _assemble([[cosine, tangent * cosine], [-tangent * cosine, cosine]])


def segments(entries: Array, lengths: tuple[int, ...], largest: bool = False) -> Array:
    reduce, owners = jax.ops.segment_max if largest else jax.ops.segment_sum, np.arange(len(lengths)).repeat(lengths)
    return jnp.moveaxis(reduce(jnp.moveaxis(entries, -1, 0), owners, len(lengths), indices_are_sorted=True), 0, -1)


def gather(tables: Array, index: Array) -> Array:
    return jnp.take_along_axis(tables, index[:, None], -1)


def scatter_sum(values: Array, index: Array, size: int) -> Array:
    tables = jax.ShapeDtypeStruct((*values.shape[:2], size), values.dtype)
    return jax.linear_transpose(lambda tables: gather(tables, index), tables)(values)[0]
