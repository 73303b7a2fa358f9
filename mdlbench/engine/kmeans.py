"""Weighted k-means with greedy k-means++ seeding, on `(fits, features, rows)` points that may hold NaN.

Draws go through the cumulative weights, so rows of weight 0, such as padding, change nothing.
"""

import math

from mdlbench.arrays import Array, kernels, matmul, namespace, ratio
from mdlbench.arrays.backends import backend_of
from mdlbench.geometry.assignment import best_only, cheapest

MOST_ROUNDS = 50
_TOLERANCE = 1e-4  # squared movement of the centres, as a share of the spread within clusters
_LUMPINESS_ROUNDS = 4


def seeding_trials(clusters: int) -> int:
    """How many rows compete to be each new centre."""
    return 2 + int(math.log(clusters))


def kmeans(
    draws: Array, points: Array, weights: Array, count: Array, missing: bool = False, most_rounds: int = MOST_ROUNDS
) -> Array:
    """Return hard `(fits, room, rows)` memberships of each fit's `count` clusters, times the rows' weights.

    The `(fits, room, trials)` draws are uniform. `missing` says whether any point holds NaN.
    """
    xp, library = namespace(draws), kernels(draws)
    fits, room, _ = draws.shape
    width = points.shape[1]
    weights = weights[:, None]
    if room == 1:
        return xp.broadcast_to(weights, (fits, *weights.shape[1:]))
    observed = xp.ones_like(points[:, :1])
    if missing:
        observed = (~xp.isnan(points)).astype(points.dtype)
        points = xp.where(xp.isnan(points), 0, points)
        points = (points - ratio(matmul(points, weights.mT), matmul(observed, weights.mT))) * observed
    # With these beside the points, one product gives distances, and one gives both sums and counts.
    features = xp.concat([points, xp.broadcast_to(observed, (len(points), *observed.shape[1:]))], axis=1)
    lengths = (points * points).sum(1, keepdims=True)

    def nearness(centres: Array, features: Array, penalty: Array | float = 0.0) -> Array:
        """`(fits, centres, rows)`: each point's squared length, less its squared distance from each centre."""
        squares = centres**2 if missing else (centres**2).sum(-1, keepdims=True)
        return matmul(xp.concat([2 * centres, -squares - penalty], axis=-1), features)

    def draw_points(draws: Array, odds: Array) -> tuple[Array, Array]:
        """Return `(fits, trials, features)` points, and their `(fits, trials, rows)` squared distances."""
        cumulative = odds.cumsum(-1)
        rows = (cumulative < (1 - draws[..., None]) * cumulative[..., -1:]).sum(-1)
        drawn = library.gather(points, rows).mT
        return drawn, xp.maximum(lengths - nearness(drawn, features), 0)

    def seed_centre(index: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        centres, nearest = state
        trials, distances = draw_points(draws[:, index], weights * nearest)
        nearest_with_trial = xp.minimum(nearest, distances)
        best = xp.arange(fits)[:, None], cheapest(matmul(nearest_with_trial, weights.mT).mT)
        return xp.where(xp.arange(room)[:, None] == index, trials[best], centres), nearest_with_trial[best]

    def lloyd_round(given: tuple[Array, ...], state: tuple[Array, ...]) -> tuple[Array, ...]:
        features, weights, lengths, penalty = given
        centres, _, rounds = state
        scores = nearness(centres, features, penalty)
        inertia = (xp.maximum(lengths - scores.max(1, keepdims=True), 0) * weights).sum((1, 2))
        totals = matmul(best_only(scores) * weights, features.mT)
        sums, counts = totals[..., :width], totals[..., width:]
        moved = ratio(sums, counts, centres)
        is_moving = (counts * (moved - centres) ** 2).sum((1, 2)) > _TOLERANCE * inertia
        return moved, is_moving & (rounds + 1 < most_rounds), rounds + 1

    first, nearest = draw_points(draws[:, 0, :1], weights)
    centres, _ = library.for_loop(1, room, seed_centre, (xp.broadcast_to(first, (fits, room, width)), nearest))
    is_spare = xp.arange(room)[:, None] >= count[:, None, None]
    penalty = is_spare.astype(points.dtype) * (xp.finfo(points.dtype).max / (4 * width))
    start: tuple[Array, ...] = centres, xp.ones(fits, dtype=bool), xp.zeros(fits, dtype=int)
    centres, *_ = backend_of(draws).loop_each(
        lambda _, state: state[1], lloyd_round, (features, weights, lengths, penalty), start, room * points.shape[-1]
    )
    return best_only(nearness(centres, features, penalty)) * weights


def lumpiness(points: Array, weights: Array) -> Array:
    """`(fits, features)`: the share of each feature's variance that a quick 3-means on it alone removes."""
    xp = namespace(points)
    points = points[:, :, None]
    weights = xp.where(xp.isnan(points), 0, weights[:, None, None])
    points = xp.where(xp.isnan(points), 0, points)
    size = weights.sum(-1, keepdims=True)
    points = points - matmul(points, weights.mT) / size
    scatter = matmul(points * points, weights.mT)
    centres = xp.asarray([[-1], [0], [1]], dtype=points.dtype) * xp.sqrt(scatter / size)
    for _ in range(_LUMPINESS_ROUNDS):
        members = best_only(-xp.abs(points - centres)) * weights
        mass = members.sum(-1, keepdims=True)
        centres = ratio(matmul(members, points.mT), mass, centres)
    share = (centres * centres * mass).sum((2, 3)) / scatter[..., 0, 0]
    # A column of two or three values splits perfectly, into cells that would collapse on it.
    return xp.where(share < 1 - 1e3 * xp.finfo(points.dtype).eps, share, 0)
