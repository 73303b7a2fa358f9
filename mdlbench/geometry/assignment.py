"""Assigning children to parents: rows to the cells of layer 1, or cells to those of the layer above.

Scores are `(fits, parents, children)` negative costs. Assignments have the same shape: those of rows are called
responsibilities, and those of cells links.
"""

import numpy as np

from mdlbench.arrays import Array, kernels, namespace


def best_parent(scores: Array) -> Array:
    """`(fits, children)`: the number of each child's best parent."""
    return kernels(scores).first_largest(scores)


def best_only(scores: Array) -> Array:
    """True for each child's best parent."""
    best = best_parent(scores)
    return best[..., None, :] == np.arange(scores.shape[-2], dtype=best.dtype)[:, None]


def cheapest(costs: Array) -> Array:
    """Along the last axis, the first within rounding of the least. Rivals often tie, and rounding must not choose."""
    xp = namespace(costs)
    least = xp.where(xp.isnan(costs), xp.inf, costs).min(-1, keepdims=True)
    return xp.argmax(costs <= least + 1e-10 * xp.abs(least), axis=-1)


def _among_best(scores: Array, count: int) -> Array:
    """True for each child's `count` best parents."""
    xp = namespace(scores)
    rest = kernels(scores).for_loop(0, count, lambda _, rest: xp.where(best_only(rest), -xp.inf, rest), scores)
    return rest == -xp.inf


def assign(scores: Array, max_parents: int | None, weights: Array | float = 1.0) -> tuple[Array, Array]:
    """Take the softmax over each child's best `max_parents` parents, and multiply it by the child's weight.

    Also return each child's `(fits, children)` cost, which is minus the log-sum-exp of those parents' scores.
    """
    xp = namespace(scores)
    parents = scores.shape[-2]
    best = scores.max(-2, keepdims=True)
    if max_parents == 1 or parents == 1:
        return best_only(scores).astype(scores.dtype) * weights, -best[..., 0, :]
    odds = kernels(scores).exp(scores - best)
    if max_parents is not None and max_parents < parents:
        odds *= _among_best(scores, max_parents)
    total = odds.sum(-2, keepdims=True)
    odds *= weights / total
    return odds, -(best + xp.log(total))[..., 0, :]


def log_sum_exp(scores: Array) -> Array:
    """`(fits, children)`, over the parents."""
    best = scores.max(-2)
    return best + namespace(scores).log(kernels(scores).exp(scores - best[..., None, :]).sum(-2))


def drop(scores: Array, forbidden: Array) -> Array:
    """Forbid some parents, except to a child that would be left with none."""
    xp = namespace(scores)
    dropped = xp.where(forbidden, -xp.inf, scores)
    return xp.where(dropped.max(-2, keepdims=True) > -xp.inf, dropped, scores)
