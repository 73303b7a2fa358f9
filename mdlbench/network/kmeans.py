"""Weighted k-means with greedy k-means++ seeding, on `(fits, features, rows)` points that may hold NaN.

Draws go through the cumulative weights, so rows of weight 0, such as padding, change nothing.
"""

import math

from mdlbench.arrays import Array, kernels, matmul, namespace, ratio
from mdlbench.arrays.backends import backend_of
from mdlbench.network.assignment import best_only, cheapest

MOST_ROUNDS = 50
_TOLERANCE = 1e-4  # squared movement of the centres, as a share of the spread within clusters


def seeding_trials(room: int) -> int:
    return 2 + int(math.log(room))


def kmeans(
    draws: Array, points: Array, weights: Array, count: Array, missing: bool = False, most_rounds: int = MOST_ROUNDS
) -> Array:
    """The `(fits, room, rows)` hard, weighted links to `count` clusters, from `(fits, room, trials)` uniform draws."""
    xp, library, (fits, room, _), width = namespace(draws), kernels(draws), draws.shape, points.shape[1]
    weights, seen = weights[:, None], xp.ones_like(points[:, :1])
    if room == 1:
        return xp.broadcast_to(weights, (fits, *weights.shape[1:]))
    if missing:
        seen, points = (~xp.isnan(points)).astype(points.dtype), xp.where(xp.isnan(points), 0, points)
        points = (points - ratio(matmul(points, weights.mT), matmul(seen, weights.mT))) * seen
    features = xp.concat([points, xp.broadcast_to(seen, (len(points), *seen.shape[1:]))], axis=1)
    lengths = (points * points).sum(1, keepdims=True)

    def nearness(centres: Array, features: Array, barred: Array | float = 0.0) -> Array:
        """Minus the squared distances, but for each point's own length."""
        own = centres**2 if missing else (centres**2).sum(-1, keepdims=True)
        return matmul(xp.concat([2 * centres, -own - barred], axis=-1), features)

    def pick(draws: Array, odds: Array) -> tuple[Array, Array]:
        cumulative = odds.cumsum(-1)
        chosen = library.gather(points, (cumulative < (1 - draws[..., None]) * cumulative[..., -1:]).sum(-1)).mT
        return chosen, xp.maximum(lengths - nearness(chosen, features), 0)

    def seed(cell: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        centres, nearest = state
        trials, distances = pick(draws[:, cell], weights * nearest)
        reached = xp.minimum(nearest, distances)
        best = xp.arange(fits)[:, None], cheapest(matmul(reached, weights.mT).mT)
        return xp.where(xp.arange(room)[:, None] == cell, trials[best], centres), reached[best]

    def improve(given: tuple[Array, ...], state: tuple[Array, ...]) -> tuple[Array, ...]:
        (features, weights, lengths, barred), (centres, _, rounds) = given, state
        scores = nearness(centres, features, barred)
        sums = matmul(best_only(scores) * weights, features.mT)
        inertia = (xp.maximum(lengths - scores.max(1, keepdims=True), 0) * weights).sum((1, 2))
        moved = ratio(sums[..., :width], sums[..., width:], centres)
        moving = (sums[..., width:] * (moved - centres) ** 2).sum((1, 2)) > _TOLERANCE * inertia
        return moved, moving & (rounds + 1 < most_rounds), rounds + 1

    first, nearest = pick(draws[:, 0, :1], weights)
    centres = library.for_loop(1, room, seed, (xp.broadcast_to(first, (fits, room, width)), nearest))[0]
    spare = xp.arange(room)[:, None] >= count[:, None, None]
    barred = spare.astype(points.dtype) * (xp.finfo(points.dtype).max / (4 * width))
    start: tuple[Array, ...] = centres, xp.ones(fits, dtype=bool), xp.zeros(fits, dtype=int)
    given, numbers = (features, weights, lengths, barred), room * points.shape[-1]
    centres = backend_of(draws).loop_each(lambda _, state: state[1], improve, given, start, numbers)[0]
    return best_only(nearness(centres, features, barred)) * weights
