"""The compiled fit, from the start to convergence, of one data set or a batch of them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mdlbench.geometry import trees
from mdlbench.network.compiling import compiled
from mdlbench.network.iteration import link_cells, step
from mdlbench.network.problem import Numbers, Plan, Rows, Settings, State
from mdlbench.network.start import start

_ITERATIONS_A_TURN = 4
_MANY_ROWS = 2**16


class Fit(NamedTuple):
    state: State
    links: list[Numbers]  # (parents, children), above each layer but the top
    cancellation: Numbers  # see `Family.cancellation`


def _unfinished(settings: Settings, state: State) -> Array:
    return ~state.converged & (state.iterations < settings.max_iter) & ~jnp.isnan(state.cost)


def _advance(plan: Plan, rows: Rows, settings: Settings, state: State, until: Array) -> State:
    return jax.lax.while_loop(
        lambda state: _unfinished(settings, state) & (state.iterations < until),
        partial(step, plan, rows, settings),
        state,
    )


def _is_shared(rows: Rows) -> bool:
    """Whether the fits of a batch differ only in their weights, as the folds of one table do."""
    return rows.values.ndim == rows.weights.ndim


def _advance_in_lanes(plan: Plan, lanes: int, rows: Rows, settings: Settings, states: State) -> State:
    """Give a few unfinished fits a turn at a time, so that the slowest does not hold up the whole batch."""
    size, shared = len(states.cost), _is_shared(rows)
    advance = jax.vmap(partial(_advance, plan), (Rows(None if shared else 0, 0), 0, 0, 0))  # type: ignore[arg-type]

    def turn(states: State) -> State:
        (chosen,) = jnp.nonzero(_unfinished(settings, states), size=lanes, fill_value=size)
        index = jnp.minimum(chosen, size - 1)
        some_rows = Rows(rows.values if shared else rows.values[index], rows.weights[index])
        some_settings, some = trees.take((settings, states), index)
        until = jnp.where(chosen < size, some.iterations + _ITERATIONS_A_TURN, 0)
        some = advance(some_rows, some_settings, some, until)
        return jax.tree.map(lambda every, part: every.at[chosen].set(part, mode="drop"), states, some)

    return jax.lax.while_loop(lambda states: jnp.any(_unfinished(settings, states)), turn, states)


def _cheapest(plan: Plan, converge: Callable[[State], State], starts: State) -> State:
    """Run the restarts, stacked on the leading axis, and keep the one that ends cheapest."""
    if plan.restarts == 1:
        return converge(trees.take(starts, 0))

    def keep_better(best: State, begun: State) -> tuple[State, None]:
        ended = converge(begun)
        return trees.select((ended.cost < best.cost) | (best.iterations == 0) | jnp.isnan(best.cost), ended, best), None

    return jax.lax.scan(keep_better, trees.take(starts, 0), starts)[0]


def _finish(plan: Plan, settings: Settings, state: State) -> Fit:
    return Fit(state, link_cells(plan, settings, state)[1], plan.family.cancellation(state.layers[0].cells))


@compiled("plan", heavy=lambda plan, rows, *_: rows.weights.size >= _MANY_ROWS)
def fit(plan: Plan, rows: Rows, settings: Settings, given: Array | None = None) -> Fit:
    """Fit one network. `given` replaces the k-means start by layer 1's `(cells, rows)` links."""
    converge = partial(_advance, plan, rows, settings, until=settings.max_iter)
    return _finish(plan, settings, _cheapest(plan, converge, start(plan, rows, settings, given)))


@compiled("plan", "lanes")
def fit_batch(plan: Plan, rows: Rows, settings: Settings, lanes: int = 32) -> Fit:
    """`fit` along the leading axis of `rows` and `settings`, with `lanes` fits in the cache at a time.

    `rows.values` may lack that axis, and is then shared.
    """

    def start_one(index: Array) -> State:
        values = rows.values if _is_shared(rows) else rows.values[index]
        return start(plan, Rows(values, rows.weights[index]), trees.take(settings, index))

    lanes = min(lanes, len(rows.weights))
    starts = jax.lax.map(start_one, jnp.arange(len(rows.weights)), batch_size=lanes)
    starts = jax.tree.map(lambda leaf: jnp.swapaxes(leaf, 0, 1), starts)
    states = _cheapest(plan, partial(_advance_in_lanes, plan, lanes, rows, settings), starts)
    return jax.vmap(partial(_finish, plan))(settings, states)
