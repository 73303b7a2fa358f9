"""Compiling without touching JAX's global settings."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax


@cache
def _options() -> dict[str, Any]:
    """On a CPU these compile a fit's hundreds of small kernels several times faster, at equal speed."""
    if jax.default_backend() != "cpu":
        return {}
    options: dict[str, Any] = {}
    if not jax.config.read("jax_disable_most_optimizations"):
        options["xla_backend_optimization_level"] = 1
    if jax.__version_info__ < (0, 10):  # later releases have no other emitters
        options["xla_cpu_use_fusion_emitters"] = False
    return options


def compiled(*static: str) -> Callable[[Callable], Callable]:
    """`jax.jit` with these static arguments, run in 64-bit mode, with results as NumPy arrays.

    The mode is a scope around each call, because a launcher's workers inherit no global switch.
    """

    def decorate(function: Callable) -> Callable:
        @cache
        def jitted() -> Callable:
            return jax.jit(function, static_argnames=static, compiler_options=_options())

        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            with jax.enable_x64(True), jax.default_matmul_precision("highest"):
                return jax.device_get(jitted()(*arguments, **keywords))

        return call

    return decorate
