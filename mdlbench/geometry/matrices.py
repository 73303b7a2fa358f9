"""Algebra of one symmetric positive-definite matrix, written to be mapped over thousands.

A LAPACK call costs more than the whole arithmetic of a tiny matrix. Up to `UNROLLED` columns the
algorithms are therefore spelled out entry by entry, which `vmap` turns into loops along the batch.
"""

import jax
import jax.numpy as jnp
from jax import Array

UNROLLED = 4
_SWEPT = 32


def matmul(first: Array, second: Array) -> Array:
    size = len(second)
    if size > UNROLLED:
        return first @ second
    terms = [first[:, i, None] * second[i] if second.ndim > 1 else first[:, i] * second[i] for i in range(size)]
    return sum(terms[1:], terms[0])


def _assemble(rows: list[list[Array]]) -> Array:
    return jnp.stack([entry for row in rows for entry in row]).reshape(len(rows), -1)


def factor(matrix: Array) -> tuple[Array, Array]:
    """The lower Cholesky factor and its inverse. Both hold NaN if the matrix is not positive definite."""
    size = len(matrix)
    if size > UNROLLED:
        root = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
        return root, jax.scipy.linalg.solve_triangular(root, jnp.eye(size, dtype=root.dtype), lower=True)
    zero = jnp.zeros((), matrix.dtype)
    lower, inverse = [[zero] * size for _ in range(size)], [[zero] * size for _ in range(size)]
    for i in range(size):
        for j in range(i):
            lower[i][j] = (matrix[i, j] - sum(lower[i][m] * lower[j][m] for m in range(j))) * inverse[j][j]
        lower[i][i] = jnp.sqrt(matrix[i, i] - sum(lower[i][m] * lower[i][m] for m in range(i)))
        inverse[i][i] = 1 / lower[i][i]
        for j in range(i):
            inverse[i][j] = -inverse[i][i] * sum(lower[i][m] * inverse[m][j] for m in range(j, i))
    return _assemble(lower), _assemble(inverse)


def _sweep(matrix: Array) -> tuple[Array, Array]:
    """Gauss-Jordan elimination in its symmetric form: one rank-one update of the whole matrix a pivot."""
    index = jnp.arange(len(matrix))

    def eliminate(i: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        swept, log_det = state
        pivot, here = swept[i, i], index == i
        row = jnp.where(here, -1, swept[i])
        return jnp.where(here[:, None] | here, 0, swept) - row[:, None] * row * (1 / pivot), log_det + jnp.log(pivot)

    swept, log_det = jax.lax.fori_loop(0, len(matrix), eliminate, (matrix, jnp.zeros((), matrix.dtype)))
    return -swept, log_det


def invert(matrix: Array) -> tuple[Array, Array]:
    """The inverse, and the log-determinant of the matrix itself."""
    if UNROLLED < len(matrix) <= _SWEPT:
        return _sweep(matrix)
    root, whitener = factor(matrix)
    return matmul(whitener.T, whitener), 2 * jnp.sum(jnp.log(jnp.diagonal(root)))


def eigh(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues, in no particular order, and the eigenvectors as columns."""
    size = len(matrix)
    if size > 2:
        vectors, values = jax.lax.linalg.eigh(matrix, symmetrize_input=False)
        return values, vectors
    if size == 1:
        return matrix[0], jnp.ones_like(matrix)
    # One Jacobi rotation diagonalises a 2 × 2 matrix.
    gap, cross = (matrix[1, 1] - matrix[0, 0]) / 2, matrix[1, 0]
    reach = jnp.abs(gap) + jnp.sqrt(gap * gap + cross * cross)
    tangent = jnp.where(gap < 0, -cross, cross) / jnp.where(reach > 0, reach, 1)
    cosine = 1 / jnp.sqrt(1 + tangent * tangent)
    values = jnp.stack([matrix[0, 0] - tangent * cross, matrix[1, 1] + tangent * cross])
    return values, _assemble([[cosine, tangent * cosine], [-tangent * cosine, cosine]])
