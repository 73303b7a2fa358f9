"""Setting links. Scores `−c_ij` and links are `(fits, parents, children)` arrays."""

import numpy as np

from mdlbench.arrays import Array, kernels, namespace


def best_parent(scores: Array) -> Array:
    return kernels(scores).first_largest(scores)


def best_only(scores: Array) -> Array:
    best = best_parent(scores)
    return best[..., None, :] == np.arange(scores.shape[-2], dtype=best.dtype)[:, None]


def cheapest(costs: Array) -> Array:
    """Along the last axis, the first within rounding of the least. Rivals often tie, and rounding must not choose."""
    xp = namespace(costs)
    least = xp.where(xp.isnan(costs), xp.inf, costs).min(-1, keepdims=True)
    return xp.argmax(costs <= least + 1e-10 * xp.abs(least), axis=-1)


def assign(scores: Array, max_parents: int | None, weights: Array | float = 1.0) -> tuple[Array, Array]:
    """The weighted links with at most `max_parents` a child that minimise the bound, and each child's cost."""
    xp, best = namespace(scores), scores.max(-2, keepdims=True)
    if max_parents == 1 or scores.shape[-2] == 1:
        return best_only(scores).astype(scores.dtype) * weights, -best[..., 0, :]
    odds = kernels(scores).exp(scores - best)
    if max_parents is not None and max_parents < scores.shape[-2]:
        rest = kernels(scores).for_loop(
            0, max_parents, lambda _, rest: xp.where(best_only(rest), -xp.inf, rest), scores
        )
        odds *= rest == -xp.inf
    total = odds.sum(-2, keepdims=True)
    odds *= weights / total
    return odds, -(best + xp.log(total))[..., 0, :]


def log_total(scores: Array) -> Array:
    """Minus the costs of `assign` without a limit, which is sooner had without the links."""
    best = scores.max(-2)
    return best + namespace(scores).log(kernels(scores).exp(scores - best[..., None, :]).sum(-2))


def drop(scores: Array, forbidden: Array) -> Array:
    """Forbid some links, except to a child that would be left with none."""
    xp = namespace(scores)
    dropped = xp.where(forbidden, -xp.inf, scores)
    return xp.where(dropped.max(-2, keepdims=True) > -xp.inf, dropped, scores)
