"""The two back ends, NumPy and JAX. A formula is written once, and finds its library from the arrays that it gets."""

from importlib import import_module
from types import ModuleType
from typing import TypeAlias

import numpy as np

from mdlbench.arrays import numpy_kernels

Array: TypeAlias = np.ndarray  # or, inside a compiled function, a JAX array
_NUMPY_TYPES = np.ndarray, np.generic


def kernels(*arrays: Array) -> ModuleType:
    """Return `numpy_kernels` or `jax_kernels`, to suit these arrays. JAX is imported only for a JAX array."""
    for array in arrays:
        if not isinstance(array, _NUMPY_TYPES):
            return import_module("mdlbench.arrays.jax_kernels")
    return numpy_kernels


def namespace(*arrays: Array) -> ModuleType:
    """Return `numpy` or `jax.numpy`, to suit these arrays. It is called `xp` throughout."""
    return kernels(*arrays).xp


def matmul(first: Array, second: Array) -> Array:
    return kernels(first, second).matmul(first, second)


def ratio(total: Array, mass: Array, otherwise: Array | float = 0.0) -> Array:
    """Return `total / mass` where the mass is positive, and `otherwise` elsewhere."""
    xp, is_positive = namespace(total, mass), mass > 0
    return xp.where(is_positive, total / xp.where(is_positive, mass, 1), otherwise)


def shares(weights: Array) -> Array:
    """Scale weights to sum to 1 along their last axis. Weights that are all 0 become equal shares."""
    return ratio(weights, weights.sum(-1, keepdims=True), 1 / weights.shape[-1])


def round_up(count: int, digits: int) -> int:
    """Round up to a number with only this many leading binary digits. Few sizes mean few compilations."""
    unit = 2 ** max(count.bit_length() - digits, 0)
    return -(-count // unit) * unit
