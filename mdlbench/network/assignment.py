"""Setting links. Scores `−c_ij` and links are `(parents, children)` arrays."""

import jax
import jax.numpy as jnp
from jax import Array


def _ranks(scores: Array) -> Array:
    return jnp.arange(len(scores), dtype=scores.dtype)[:, None]


def best_parent(scores: Array) -> Array:
    """Each child's best parent; of equals, the first."""
    # Two plain reductions vectorise along the children, which `argmax` does not.
    return jnp.min(jnp.where(scores == jnp.max(scores, 0), _ranks(scores), len(scores)), 0)


def best_only(scores: Array) -> Array:
    return _ranks(scores) == best_parent(scores)


def assign(scores: Array, max_parents: int | None) -> tuple[Array, Array]:
    """The links with at most `max_parents` a child that minimise the bound, and each child's cost."""
    best = jnp.max(scores, 0)
    if len(scores) == 1:
        return jnp.ones_like(scores), -best
    if max_parents == 1:
        return best_only(scores).astype(scores.dtype), -best
    odds = jnp.exp(scores - best)
    if max_parents is not None and max_parents < len(scores):
        kept = jax.lax.fori_loop(
            0,
            max_parents,
            lambda _, kept: kept | best_only(jnp.where(kept, -jnp.inf, scores)),
            jnp.zeros(scores.shape, bool),
        )
        odds = jnp.where(kept, odds, 0)
    total = jnp.sum(odds, 0)
    return odds * (1 / total), -best - jnp.log(total)


def drop(key: Array, scores: Array, rate: Array) -> Array:
    """Forbid each link with probability `rate`, except to a child that would be left with none."""
    dropped = jnp.where(rate > jax.random.uniform(key, scores.shape[::-1]).T, -jnp.inf, scores)
    return jnp.where(jnp.max(dropped, 0) > -jnp.inf, dropped, scores)
