"""A small normalising flow from FlowJAX, stopped early on held-out rows."""

import math
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import logsumexp
from sklearn.covariance import ledoit_wolf

from mdlbench.adapters.inputs import check_counts
from mdlbench.adapters.standardized import StandardizedDensity, in_equal_blocks
from mdlbench.arrays.backends import load_jax
from mdlbench.baselines._search import make_folds
from mdlbench.errors import InputError, check_number

KNOTS, REACH, FIRST_DOF = 6, 4.0, 8.0
STEPS_A_ROUND, BATCH_ROWS = 5, 64
# Small first weights make the flow start near the identity, and so near one Student t.
FIRST_WEIGHT_SHARE = 0.3


class Shape(NamedTuple):
    n_columns: int
    n_layers: int
    width: int


def _flow(shape: Shape, seed: Any) -> tuple[list[jax.Array], Any]:
    """The arrays of a new flow, and a function from such arrays and `(n, d)` rows to their log-densities."""
    import equinox as eqx
    from flowjax import bijections, distributions, flows

    d = shape.n_columns
    splines = eqx.filter_vmap(lambda: bijections.RationalQuadraticSpline(knots=KNOTS, interval=REACH), axis_size=d)()
    bend = bijections.Invert(bijections.Vmap(splines, in_axes=eqx.if_array(0)))
    base = distributions.Transformed(distributions.StudentT(jnp.full(d, FIRST_DOF)), bend)
    flow = flows.masked_autoregressive_flow(
        jax.random.key(seed, impl="unsafe_rbg"),
        base_dist=base,
        flow_layers=shape.n_layers,
        nn_width=shape.width,
        nn_activation=jnp.tanh,
    )
    layers = jax.tree.map(lambda own: own * FIRST_WEIGHT_SHARE if eqx.is_inexact_array(own) else own, flow.bijection)
    weights, rest = eqx.partition(distributions.Transformed(base, layers), eqx.is_array)
    arrays, structure = jax.tree.flatten(weights)
    return arrays, lambda arrays, rows: eqx.combine(jax.tree.unflatten(structure, arrays), rest).log_prob(rows)


def _first_arrays(shape: Shape, seed: jax.Array) -> list[jax.Array]:
    return _flow(shape, seed)[0]


def _train(shape: Shape, step_size: float, arrays: list, rows: jax.Array, batches: jax.Array, held: jax.Array) -> list:
    """The arrays that score best on the rows at `held`, among those after each round of `batches`."""
    import optax

    log_density, moving = _flow(shape, 0)[1], [jnp.issubdtype(own.dtype, jnp.floating) for own in arrays]
    optimizer = optax.chain(optax.clip_by_global_norm(5.0), optax.adam(step_size))

    def whole(weights: list) -> list:
        return [own if moves else fixed for own, moves, fixed in zip(weights, moving, arrays, strict=True)]

    def loss(weights: list, places: jax.Array) -> jax.Array:
        return -log_density(whole(weights), rows[places]).mean()

    def step(state: tuple, places: jax.Array) -> tuple[tuple, None]:
        updates, moments = optimizer.update(jax.grad(loss)(state[0], places), state[1])
        return (optax.apply_updates(state[0], updates), moments), None

    def one_round(state: tuple, places: jax.Array) -> tuple[tuple, tuple]:
        state, _ = jax.lax.scan(step, state, places)
        return state, (state[0], loss(state[0], held))

    first = [own if moves else None for own, moves in zip(arrays, moving, strict=True)]
    _, (stages, losses) = jax.lax.scan(one_round, (first, optimizer.init(first)), batches)
    return whole(jax.tree.map(lambda own: own[jnp.nanargmin(losses)], stages))


def _log_density(shape: Shape, arrays: list, rows: jax.Array) -> jax.Array:
    return _flow(shape, 0)[1](arrays, rows)


class Flow(StandardizedDensity):
    """The mean density of one masked autoregressive flow for each fold, which stops where that fold scores best.

    Whitened rows pass through affine layers, and then a spline and a Student t for each column.

    Parameters
    ----------
    n_layers, width : int, default=3 and 32
        Of the flow, and of the hidden layer in each.
    n_steps : int, default=500
        The most steps of Adam, each on 64 rows.
    step_size : float, default=0.01
    n_folds : int, default=5
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> Flow(1, n_steps=10).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        n_layers: int = 3,
        width: int = 32,
        n_steps: int = 500,
        step_size: float = 0.01,
        n_folds: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.n_layers = n_layers
        self.width = width
        self.n_steps = n_steps
        self.step_size = step_size
        self.n_folds = n_folds
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        if find_spec("flowjax") is None:
            raise InputError("The flow needs the optional package flowjax: pip install flowjax")
        check_counts(n_layers=self.n_layers, width=self.width, n_steps=self.n_steps)
        check_number("step_size", self.step_size, 0)
        random, run = np.random.default_rng(self.random_state), load_jax().run
        self.shape_, self.members_ = Shape(rows.shape[1], self.n_layers, self.width), []
        folds = make_folds(len(rows), self.n_folds, self.random_state)
        for kept, held in folds:
            covariance = ledoit_wolf(rows[kept], assume_centered=True)[0] + np.diag(self.units_.blur)
            whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
            # Noise of the blur's size keeps a spline from closing on a value that many rows share.
            noisy = rows + np.sqrt(self.units_.blur) * random.standard_normal(rows.shape)
            batches = random.choice(kept, (math.ceil(self.n_steps / STEPS_A_ROUND), STEPS_A_ROUND, BATCH_ROWS))
            arrays = run(_first_arrays, (self.shape_,), np.int64(random.integers(2**31)))
            # Folds of one length share their compiled code.
            inputs = arrays, noisy @ whitener, batches, held[: len(folds[-1][1])]
            self.members_.append((whitener, run(_train, (self.shape_, self.step_size), *inputs)))

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        run = partial(load_jax().run, _log_density, (self.shape_,))
        each = [
            in_equal_blocks(partial(run, arrays), rows @ whitener) + np.log(np.diag(whitener)).sum()
            for whitener, arrays in self.members_
        ]
        return logsumexp(each, axis=0) - np.log(len(each))
