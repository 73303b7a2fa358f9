"""Which back end does a piece of work."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import cast

import numpy as np

from mdlbench.arrays import Array, numpy_backend
from mdlbench.arrays.protocol import Backend
from mdlbench.errors import InputError

BACKENDS = ("auto", "numpy", "jax")
NUMPY = cast(Backend, numpy_backend)

# From these sizes on, JAX saves about as much time as it spends on compiling.
_MANY_FITS = 4096
_MANY_ROWS = 10**6
_MANY_PRODUCTS = 10**9
_GPU_ADVANTAGE = 10
# On a CPU, NumPy is the faster for full covariances of so many columns or more.
_WIDE_COVARIANCE = 32

_forked_from_jax = False


def _note_fork() -> None:
    global _forked_from_jax
    _forked_from_jax = bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def load_jax() -> Backend:
    if _forked_from_jax:
        raise InputError(
            'This process was forked after JAX had started, and JAX would hang in it. Use backend="numpy", or start '
            'workers with multiprocessing.get_context("spawn").'
        )
    return cast(Backend, import_module("mdlbench.arrays.jax_backend"))


def _repays_compiling(fits: int, rows: int, cells: int, coupled: int, few_passes: bool) -> bool:
    if fits >= _MANY_FITS:
        return True
    size = max(rows / _MANY_ROWS, rows * cells * coupled**2 / 2 / _MANY_PRODUCTS)
    if size >= 1 and not few_passes and coupled < _WIDE_COVARIANCE:
        return True
    size_for_gpu = size if few_passes else size * _GPU_ADVANTAGE
    return size_for_gpu >= 1 and find_spec("jax_plugins") is not None


def choose_backend(
    name: str, fits: int = 1, rows: int = 0, cells: int = 0, coupled: int = 0, few_passes: bool = False
) -> Backend:
    """Return the named back end. "auto" goes by the size of the work, whose full covariances have `coupled` columns."""
    if name == "auto":
        use_jax = not _forked_from_jax and _repays_compiling(fits, rows, cells, coupled, few_passes)
    else:
        use_jax = name == "jax"
    return load_jax() if use_jax else NUMPY


def backend_of(array: Array) -> Backend:
    return NUMPY if isinstance(array, np.ndarray) else load_jax()
