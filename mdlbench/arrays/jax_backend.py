"""Compiling with JAX, without touching its global settings. See `protocol.Backend`."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from threading import current_thread, main_thread
from typing import cast

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mdlbench import progress
from mdlbench.arrays import Array, trees
from mdlbench.arrays.compile_cache import remove_damaged
from mdlbench.arrays.protocol import BlockSizes, Given, Result

NAME = "jax"
COMPILES = True
BLOCK = BlockSizes(numbers=2**19, fewest_rows=128, most_rows=2048)
PIECE_NUMBERS = 2**22
each = map  # XLA has threads of its own
# Each program holds hundreds of memory mappings, and Linux kills a process at 65,530.
MOST_PROGRAMS = 32
_FEWEST_BLOCKS_TO_SPLIT = 16
# A batch's fits take turns in a few lanes, which iterate side by side.
_ITERATIONS_A_TURN = 4
_NUMBERS_IN_LANES = 2**18
_MOST_LANES = 32
_LONGEST_SLEEP = 0.1  # seconds
_COMPILE_EVENTS = "/jax/core/compile/"

if _cache := jax.config.values["jax_compilation_cache_dir"]:
    remove_damaged(Path(_cache))
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "1":  # JAX's default, at which each entry read logs a false alarm
        with suppress(ImportError, AttributeError):  # jaxlib does not promise this function
            import_module("jaxlib.utils").absl_set_min_log_level(3)


def _note_start(event: str, *details: object, **more: object) -> None:
    if event.startswith(_COMPILE_EVENTS):
        progress.note_compiling(True)


def _note_end(event: str, *details: object, **more: object) -> None:
    if event.startswith(_COMPILE_EVENTS):
        progress.note_compiling(False)


jax.monitoring.register_scalar_listener(_note_start)
jax.monitoring.register_event_duration_secs_listener(_note_end)


def _options(heavy: bool) -> dict[str, object]:
    if jax.default_backend() != "cpu":
        return {}
    hasty = jax.config.read("jax_disable_most_optimizations")
    if heavy and not hasty:
        return {"xla_cpu_prefer_vector_width": 512}
    # These compile a fit's hundreds of small kernels up to three times faster, and run them about as fast.
    options: dict[str, object] = {}
    if not hasty:
        options["xla_backend_optimization_level"] = 1
    if jax.__version_info__ < (0, 10):  # later releases have no other emitters
        options["xla_cpu_use_fusion_emitters"] = False
    return options


@lru_cache(MOST_PROGRAMS)
def program(function: Callable, static: tuple, heavy: bool, shapes: tuple) -> Callable:
    """A jitted function of its own for each set of shapes, so that its code is freed with it."""
    return jax.jit(partial(function, *static), compiler_options=_options(heavy))


def run(function: Callable[..., Result], static: tuple, *arrays: object, heavy: bool = False) -> Result:
    leaves, structure = jax.tree.flatten(arrays)
    jitted = program(function, static, heavy, (structure, *((leaf.shape, leaf.dtype) for leaf in leaves)))
    # 64-bit mode is a scope around each call, because a launcher's workers inherit no global switch.
    with jax.enable_x64(True), jax.default_matmul_precision("highest"):
        result = jitted(*arrays)
        if heavy and current_thread() is main_thread():
            _wait_for(result)
        return jax.device_get(result)


def _wait_for(result: object) -> None:
    """JAX's own waiting is deaf to Ctrl-C. This one costs a hundredth of the time."""
    started, leaf = time.perf_counter(), jax.tree.leaves(result)[-1]
    while not leaf.is_ready():
        time.sleep(min((time.perf_counter() - started) / 100, _LONGEST_SLEEP))


def fold(function: Callable[[Given], Result], merge: Callable, block: Given, size: int) -> Result:
    """The devices of this process, as many as the largest power of two, each take a share of a long block."""
    devices = jax.local_devices()[: 2 ** int(math.log2(jax.local_device_count()))]
    rows, rest = divmod(trees.last_length(block), len(devices))
    if len(devices) == 1 or rest or rows < size:
        return _in_turn(function, merge, block, size)

    def shared_out(leaf: jax.Array) -> jax.Array:
        shares = jnp.moveaxis(leaf.reshape(*leaf.shape[:-1], len(devices), rows), -2, 0)
        return jax.lax.with_sharding_constraint(shares, NamedSharding(Mesh(devices, "rows"), PartitionSpec("rows")))

    results = jax.vmap(partial(_in_turn, function, merge, size=math.gcd(rows, size)))(trees.apply(shared_out, block))
    return trees.apply(lambda leaf: leaf.sum(0), results)


def _in_turn(function: Callable[[Given], Result], merge: Callable, block: Given, size: int) -> Result:
    count, rest = divmod(trees.last_length(block), size)
    if rest or count == 1:
        return function(block)

    def visit(index: jax.Array | int) -> Result:
        return function(trees.apply(lambda leaf: jax.lax.dynamic_slice_in_dim(leaf, index * size, size, -1), block))

    def over(first: int, end: int) -> Result:
        nothing = jax.tree.map(jnp.zeros_like, jax.eval_shape(visit, 0))
        return jax.lax.fori_loop(first, end, lambda index, sums: merge(sums, visit(index)), nothing)

    # XLA runs independent loops side by side, which uses two cores better than it splits one small block.
    return over(0, count) if count < _FEWEST_BLOCKS_TO_SPLIT else merge(over(0, count // 2), over(count // 2, count))


def loop_each(
    going: Callable, advance: Callable[[Given, Result], Result], given: Given, state: Result, numbers: int
) -> Result:
    """A few unfinished fits get a turn at a time, so that the slowest does not hold up the whole batch."""
    fits = len(going(given, state))
    lanes = min(max(_NUMBERS_IN_LANES // numbers, 1), _MOST_LANES) if jax.default_backend() == "cpu" else fits
    if fits == 1:
        return jax.lax.while_loop(lambda state: going(given, state)[0], partial(advance, given), state)

    def together(given: Given, state: Result, most: float) -> Result:
        def step(carried: tuple[int, Result]) -> tuple[int, Result]:
            count, state = carried
            return count + 1, trees.select(going(given, state), advance(given, state), state)

        return jax.lax.while_loop(lambda at: going(given, at[1]).any() & (at[0] < most), step, (0, state))[1]

    def turn(state: Result) -> Result:
        active = going(given, state)
        queue = active.cumsum() - 1
        chosen = jnp.minimum((queue < jnp.arange(lanes)[:, None]).sum(1), fits - 1)
        some = together(*trees.for_fits((given, state), cast(Array, chosen)), _ITERATIONS_A_TURN)
        return trees.select(active & (queue < lanes), trees.take(some, queue.clip(0, lanes - 1)), state)

    if fits <= lanes:
        return together(given, state, jnp.inf)
    return jax.lax.while_loop(lambda state: going(given, state).any(), turn, state)
