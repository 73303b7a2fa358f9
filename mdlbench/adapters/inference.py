"""NumPyro's SVI and NUTS, each as one function of the rows, so that all repeats of a shape share its compiled code.

`SVI.run` and `MCMC.run` would compile anew for each fit, so their steps are scanned here. Each function takes the
names of the sites to draw, a `Start`, the rows and the program's `given`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer import NUTS, SVI, Predictive, Trace_ELBO, init_to_value
from numpyro.infer.autoguide import AutoGuide
from numpyro.infer.util import constrain_fn, potential_energy
from numpyro.optim import Adam

from mdlbench.adapters.program import Program, Values, is_latent
from mdlbench.errors import InputError

STEP_SIZE_FALL, FIRST_SPREAD = 0.1, 0.1
_NOISE_POOL = 2**16


class Variational(NamedTuple):
    guide: Callable | None  # a class of autoguide, a function with the model's arguments, or None for `_mean_field`
    n_steps: int
    step_size: float
    n_draws: int


class Sampler(NamedTuple):
    n_warmup: int
    n_draws: int
    max_tree_depth: int


class Start(NamedTuple):
    """What tells one restart or chain from another. It is drawn outside: JAX's generator is slow on a CPU."""

    values: Values  # of some sites
    seed: Any
    uniform: Any  # for the other sites, unconstrained
    noise: Any  # a pool of normal numbers, of which a step or a draw takes a window
    windows: Any

    @classmethod
    def draw(cls, random: np.random.Generator, values: Values, size: int, turns: int) -> "Start":
        """For at most `size` unconstrained numbers, and so many steps and draws."""
        return cls(
            {name: np.asarray(value, float) for name, value in values.items()},
            np.int64(random.integers(2**31)),
            random.uniform(-2, 2, size),
            random.standard_normal(size + _NOISE_POOL),
            random.integers(_NOISE_POOL, size=turns),
        )

    @property
    def keys(self) -> jax.Array:
        return jax.random.split(jax.random.key(self.seed), 3)


def _flattened(program: Program, start: Start, rows: jax.Array, given: Values) -> tuple[jax.Array, Callable, Callable]:
    """The start as one unconstrained vector, such a position's energy, and its sites' values.

    XLA compiles steps over one vector several times faster than over an array for each site.
    """
    sites = program.trace(rows, given, start.values)
    latent = {name: site for name, site in sites.items() if is_latent(site) and not site["fn"].support.is_discrete}
    # NumPyro cannot transform an empty site, such as one for the columns of a kind that the table lacks.
    empty = {name: site["value"] for name, site in latent.items() if not site["value"].size}
    free = {
        name: dist.biject_to(latent[name]["fn"].support).inv(latent[name]["value"])
        for name in latent
        if name not in empty
    }
    model = handlers.block(handlers.substitute(program.marginal, empty), lambda site: site.get("name") in empty)
    flat, unravel = ravel_pytree(free)
    position, _ = ravel_pytree(
        unravel(start.uniform[: flat.size]) | {name: free[name] for name in free.keys() & start.values}
    )

    def energy(position: jax.Array) -> jax.Array:
        with handlers.block(hide_fn=lambda site: site["type"] != "param"):
            return potential_energy(model, (rows, given), {}, unravel(position))

    def values(params: Values, position: jax.Array) -> Values:
        return empty | constrain_fn(handlers.substitute(model, params), (rows, given), {}, unravel(position))

    return position, energy, values


def _descend(model: Callable, guide: Callable, method: Variational, key: jax.Array, each: Any) -> tuple[Values, Any]:
    """The fitted parameters, and each step's loss. A step gives the model and the guide its entry of `each`."""
    optimizer = Adam(lambda step: method.step_size * STEP_SIZE_FALL ** (step / method.n_steps))
    svi = SVI(model, guide, optimizer, Trace_ELBO())
    state, losses = jax.lax.scan(svi.update, svi.init(key, each[0]), each)
    return svi.get_params(state), losses


def _mean_field(program: Program, method: Variational, start: Start, rows: jax.Array, given: Values) -> tuple:
    """The guide of `AutoDiagonalNormal`, in half its time: it has no search for a start, and its noise is at hand."""
    first, energy, values = _flattened(program, start, rows, given)

    def model(window: jax.Array) -> None:
        position = numpyro.sample("_position", dist.ImproperUniform(dist.constraints.real_vector, (), first.shape))
        numpyro.factor("_joint", -energy(position))

    def guide(window: jax.Array) -> Any:
        first_guess = jnp.stack([first, jnp.full_like(first, np.log(FIRST_SPREAD))])
        mean, log_spread = jnp.asarray(numpyro.param("_guide", first_guess))
        position = mean + jnp.exp(log_spread) * jax.lax.dynamic_slice_in_dim(start.noise, window, first.size)
        negative_entropy = -log_spread.sum() - first.size * np.log(2 * np.pi * np.e) / 2
        return numpyro.sample("_position", dist.Delta(position, negative_entropy, event_dim=1))

    params, losses = _descend(model, guide, method, start.keys[0], start.windows[: method.n_steps])
    fitted = handlers.substitute(handlers.seed(guide, 0), params)
    return params, jax.vmap(lambda window: values(params, fitted(window)))(start.windows[-method.n_draws :]), losses


def _guided(program: Program, method: Variational, start: Start, rows: jax.Array, given: Values) -> tuple:
    chosen: Any = method.guide
    fitting, drawing, _ = start.keys

    def model(_: object = None) -> None:
        program.marginal(rows, given)

    is_auto = isinstance(chosen, type) and issubclass(chosen, AutoGuide)
    guide: Any = (
        chosen(model, init_loc_fn=init_to_value(values=start.values))
        if is_auto
        else lambda _=None: chosen(rows, **program.arguments, **given)
    )
    params, losses = _descend(model, guide, method, fitting, start.windows[: method.n_steps])
    if is_auto:
        return params, guide.sample_posterior(drawing, params, sample_shape=(method.n_draws,)), losses
    return params, Predictive(guide, params=params, num_samples=method.n_draws, parallel=True)(drawing), losses


def _shared_sites(program: Program, start: Start, rows: jax.Array, given: Values, draws: Values) -> Values:
    """The draws of what all rows share. Enumerable sites are drawn given the rest; for a lone point, the likeliest."""
    shared = {name: own for name, own in draws.items() if name not in program.row_axes}
    if not program.shared_sites:
        return shared
    choices, joints = jax.lax.map(partial(program.shared_choices, rows, given), draws)
    picked = joints.argmax(1) if len(joints) == 1 else jax.random.categorical(start.keys[2], joints)
    return shared | {name: values[jnp.arange(len(picked)), picked] for name, values in choices.items()}


@numpyro.validation_enabled(False)
def optimise(
    program: Program, method: Variational, names: tuple, start: Start, rows: jax.Array, given: Values
) -> tuple[Values, jax.Array]:
    """Draws from the fitted guide, and each step's loss."""
    params, draws, losses = (_guided if method.guide else _mean_field)(program, method, start, rows, given)
    points = {name: jnp.stack([params[name]]).repeat(method.n_draws, 0) for name in names if name in params}
    if lacking := set(names) - {*draws, *points}:
        raise InputError(f"The guide has no site for {sorted(lacking)}.")
    draws = {name: draws[name] for name in names if name not in points} | points
    return _shared_sites(program, start, rows, given, draws), losses


@numpyro.validation_enabled(False)
def run_chain(
    program: Program, method: Sampler, names: tuple, start: Start, rows: jax.Array, given: Values
) -> tuple[Values, jax.Array]:
    """Draws after warm-up, and whether the trajectory to each diverged."""
    first, energy, values = _flattened(program, start, rows, given)
    kernel = NUTS(potential_fn=energy, max_tree_depth=method.max_tree_depth)

    def step(state: Any, _: None) -> tuple[Any, tuple[jax.Array, jax.Array]]:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.diverging)

    state = kernel.init(jax.random.key(start.seed), method.n_warmup, first)
    _, (positions, diverged) = jax.lax.scan(step, state, length=method.n_warmup + method.n_draws)
    draws = jax.vmap(partial(values, {}))(positions[method.n_warmup :])
    draws = _shared_sites(program, start, rows, given, {name: draws[name] for name in names})
    return draws, diverged[method.n_warmup :]
