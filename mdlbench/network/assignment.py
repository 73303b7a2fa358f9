"""Setting links. Scores `−c_ij` and links are `(fits, parents, children)` arrays."""

import numpy as np

from mdlbench.geometry.arrays import Array, kernels, namespace


def _countdown(scores: Array) -> np.ndarray:
    parents = scores.shape[-2]
    return np.arange(parents, 0, -1, np.min_scalar_type(parents))[:, None]


def _best_mark(scores: Array) -> Array:
    # Two plain reductions vectorise along the children, which `argmax` does not.
    return ((scores == scores.max(-2, keepdims=True)) * _countdown(scores)).max(-2, keepdims=True)


def best_parent(scores: Array) -> Array:
    """Each child's best parent; of equals, the first."""
    return scores.shape[-2] - _best_mark(scores)[..., 0, :].astype(np.int64)


def best_only(scores: Array) -> Array:
    return _best_mark(scores) == _countdown(scores)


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


def drop(scores: Array, forbidden: Array) -> Array:
    """Forbid some links, except to a child that would be left with none."""
    xp = namespace(scores)
    dropped = xp.where(forbidden, -xp.inf, scores)
    return xp.where(dropped.max(-2, keepdims=True) > -xp.inf, dropped, scores)
