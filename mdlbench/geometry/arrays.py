"""How a formula that is written once finds the library of its arrays, NumPy or JAX."""

from importlib import import_module
from types import ModuleType
from typing import TypeAlias

import numpy as np

from mdlbench.geometry import numpy_kernels

Array: TypeAlias = np.ndarray  # or, inside a compiled function, a JAX array


def kernels(*arrays: Array) -> ModuleType:
    """The small-matrix algebra and the loops for these arrays. JAX is imported only if one is its own."""
    for array in arrays:
        if not isinstance(array, np.ndarray | np.generic):
            return import_module("mdlbench.geometry.jax_kernels")
    return numpy_kernels


def namespace(*arrays: Array) -> ModuleType:
    """Their array API namespace, called `xp` throughout."""
    return kernels(*arrays).xp


def matmul(first: Array, second: Array) -> Array:
    return kernels(first, second).matmul(first, second)


def ratio(total: Array, mass: Array, otherwise: Array | float = 0.0) -> Array:
    """`total / mass` where there is any mass."""
    xp = namespace(total, mass)
    return xp.where(mass > 0, total / xp.where(mass > 0, mass, 1), otherwise)
