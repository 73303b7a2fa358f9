"""Compiling without touching JAX's global settings."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax


def _options(heavy: bool) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    if heavy:
        return {"xla_cpu_prefer_vector_width": 512}
    # These compile a fit's hundreds of small kernels up to three times faster, and run them about as fast.
    options: dict[str, Any] = {}
    if not jax.config.read("jax_disable_most_optimizations"):
        options["xla_backend_optimization_level"] = 1
    if jax.__version_info__ < (0, 10):  # later releases have no other emitters
        options["xla_cpu_use_fusion_emitters"] = False
    return options


def compiled(*static: str, heavy: Callable[..., bool] | None = None) -> Callable[[Callable], Callable]:
    """`jax.jit` with these static arguments, run in 64-bit mode, with results as NumPy arrays.

    The mode is a scope around each call, because a launcher's workers inherit no global switch.
    `heavy` tells from the arguments whether running will outweigh compiling.
    """

    def decorate(function: Callable) -> Callable:
        @cache
        def jitted(optimised: bool) -> Callable:
            return jax.jit(function, static_argnames=static, compiler_options=_options(optimised))

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            with jax.enable_x64(True), jax.default_matmul_precision("highest"):
                return jax.device_get(jitted(heavy is not None and heavy(*arguments))(*arguments, **keywords))

        return call

    return decorate
