"""Vector-space operations on pytrees, in which every family keeps its coordinates."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array


def inner(first: Any, second: Any) -> Array:
    products = jax.tree.leaves(jax.tree.map(lambda a, b: jnp.sum(a * b), first, second))
    return jnp.sum(jnp.stack(products))


def subtract(first: Any, second: Any) -> Any:
    return jax.tree.map(jnp.subtract, first, second)


def weighted_sum(stacked: Any, weights: Array) -> Any:
    """Sum over the leading axis of every leaf."""
    return jax.tree.map(lambda leaf: jnp.tensordot(weights, leaf, 1), stacked)


def select(condition: Array, chosen: Any, otherwise: Any) -> Any:
    """`where`, with the condition running along the leading axes of every leaf."""

    def choose(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(condition, range(jnp.ndim(condition), jnp.ndim(a))), a, b)

    return jax.tree.map(choose, chosen, otherwise)


def take(stacked: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], stacked)


def stack(*trees: Any) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
