"""What a back end supplies, and which one does a piece of work."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Protocol, TypeVar, cast

import numpy as np

from mdlbench.errors import InputError
from mdlbench.geometry.arrays import Array
from mdlbench.geometry.pairs import NARROWEST_BANDS
from mdlbench.network.problem import Block

BACKENDS = ("auto", "numpy", "jax")
# From here on, what JAX saves is about what it spends on compiling.
_MANY_FITS, _MANY_ROWS, _MANY_PRODUCTS, _GPU_ADVANTAGE = 4096, 10**6, 10**9, 10
Given = TypeVar("Given")
Result = TypeVar("Result")


class Backend(Protocol):
    COMPILES: bool  # if so, arrays are padded to few shapes
    BLOCK: tuple[int, int, int]  # the numbers that a block should hold, and its fewest and most rows
    PIECE: int  # the numbers of a table that a pass lays out at a time

    def run(self, function: Callable[..., Result], static: tuple, *arrays: object, heavy: bool = False) -> Result:
        """`function(*static, *arrays)`, from and to NumPy arrays. `heavy` says that running outweighs compiling."""

    def each(self, function: Callable[[Given], Result], items: Sequence[Given]) -> Iterator[Result]:
        """Map, in whatever way uses all cores."""

    def fold(self, function: Callable[[Block], Result], merge: Callable, block: Block, size: int) -> Result:
        """Merge the results for each `size` rows of a block. Merging must be adding, which devices do together."""

    def loop_each(
        self, going: Callable, advance: Callable[[Given, Result], Result], given: Given, state: Result, numbers: int
    ) -> Result:
        """For each fit, `advance` its state while it is `going`. A fit works on about this many `numbers`."""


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
    return cast(Backend, import_module("mdlbench.network.jax_backend"))


def choose_backend(
    name: str, fits: int = 1, rows: int = 0, cells: int = 0, coupled: int = 0, few_passes: bool = False
) -> Backend:
    """The back end for this many fits, each of this many rows to cells with a full covariance of `coupled` columns."""
    if name == "auto":
        size = max(rows / _MANY_ROWS, rows * cells * coupled**2 / 2 / _MANY_PRODUCTS)
        large = size >= 1 and not few_passes and coupled < NARROWEST_BANDS
        large = large or bool(size * (1 if few_passes else _GPU_ADVANTAGE) >= 1 and find_spec("jax_plugins"))
        name = "jax" if (large or fits >= _MANY_FITS) and not _forked_from_jax else "numpy"
    return load_jax() if name == "jax" else cast(Backend, import_module("mdlbench.network.numpy_backend"))


def backend_of(array: Array) -> Backend:
    return choose_backend("numpy" if isinstance(array, np.ndarray) else "jax")
