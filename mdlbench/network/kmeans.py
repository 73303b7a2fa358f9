"""Weighted k-means with greedy k-means++ seeding, on `(features, rows)` points that may hold NaN.

Draws go through the cumulative weights, so rows of weight 0, such as padding, change nothing.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.network.assignment import best_only

_MAX_ROUNDS = 50
_TOLERANCE = 1e-4  # squared movement of the centres, as a share of the spread within clusters


def _draw(uniforms: Array, odds: Array) -> Array:
    cumulative = jnp.cumsum(odds)
    return jnp.sum(cumulative < (1 - uniforms[:, None]) * cumulative[-1], 1)


def seeding_trials(room: int) -> int:
    return 2 + int(math.log(room))


def kmeans(uniforms: Array, points: Array, weights: Array, count: Array | int, missing: bool = False) -> Array:
    """The `(room, rows)` hard, weighted links to `count` clusters. The other cells stay empty.

    `uniforms` are the `(room, seeding_trials)` random draws.
    """
    room = len(uniforms)
    if room == 1:
        return weights[None]
    seen = (~jnp.isnan(points)).astype(points.dtype)
    if missing:
        means = jnp.nansum(points * weights, 1) / jnp.maximum(seen @ weights, jnp.finfo(points.dtype).tiny)
        points = jnp.nan_to_num(points - means[:, None], nan=0)
    lengths = jnp.sum(points * points, 0)
    in_use = jnp.arange(room)[:, None] < count

    def distances(centres: Array) -> Array:
        own = centres**2 @ seen if missing else jnp.sum(centres**2, 1, keepdims=True)
        return jnp.maximum(lengths + own - 2 * centres @ points, 0)

    def seed(nearest: Array, uniforms: Array) -> tuple[Array, Array]:
        trials = points[:, _draw(uniforms, weights * nearest)].T
        reached = jnp.minimum(nearest, distances(trials))
        best = jnp.argmin(reached @ weights)
        return reached[best], trials[best]

    def link(centres: Array) -> tuple[Array, Array]:
        scores = jnp.where(in_use, -distances(centres), -jnp.inf)
        return jnp.where(best_only(scores), weights, 0), -jnp.max(scores, 0) @ weights

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        centres, _, rounds = state
        links, inertia = link(centres)
        mass = links @ seen.T if missing else links.sum(1, keepdims=True)
        moved = jnp.where(mass > 0, links @ points.T / jnp.where(mass > 0, mass, 1), centres)
        return moved, jnp.sum(mass * (moved - centres) ** 2) > _TOLERANCE * inertia, rounds + 1

    first = points[:, _draw(uniforms[0, :1], weights)].T
    _, others = jax.lax.scan(seed, distances(first)[0], uniforms[1:])
    start = (jnp.concatenate([first, others]), jnp.array(True), jnp.array(0))
    centres, _, _ = jax.lax.while_loop(lambda state: state[1] & (state[2] < _MAX_ROUNDS), improve, start)
    return link(centres)[0]
