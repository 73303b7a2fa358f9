"""A NumPyro model with its data, as a density over one unconstrained vector, and the draws that a method gives."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers, validation_enabled
from numpyro.infer.util import constrain_fn, potential_energy

from mdlbench.adapters.program import Values, pointwise_log_prob
from mdlbench.adapters.standardized import in_equal_blocks
from mdlbench.inference.sites import holds_observations, inspect_model

FEWEST_APPROXIMATE_DRAWS = 100  # enough for a tail to be fitted to their importance ratios
_START_RADIUS = 2  # as in Stan
_MOST_START_TRIES = 100


class Draws(NamedTuple):
    """What a method has found so far: Markov chains, or independent draws from an approximation."""

    positions: Any  # (chains, draws, size) from a sampler, or (draws, size) from an approximation
    diverged: Any = None  # (chains, draws), if the sampler can tell
    log_densities: Any = None  # (draws,), of the approximation at its own draws


class Posterior:
    """A *position* is a vector of all latent sites in unconstrained coordinates, in the order of the model.

    Attributes
    ----------
    model, data
        The model is called as `model(**data)`.
    size : int
        The length of a position.
    shapes : dict of tuple
        Of each latent and deterministic site.
    """

    def __init__(self, model: Callable, data: Mapping[str, Any]) -> None:
        self.model, self.data = model, dict(data)
        self.free_shapes, self.shapes, self.n_observations = inspect_model(model, self.data)
        self.size = sum(map(math.prod, self.free_shapes.values()))

    def _by_site(self, position: jax.Array) -> Values:
        ends = np.cumsum([math.prod(shape) for shape in self.free_shapes.values()])
        pieces = jnp.split(position, ends[:-1])
        return {name: own.reshape(shape) for (name, shape), own in zip(self.free_shapes.items(), pieces, strict=True)}

    @validation_enabled(False)
    def log_density(self, position: jax.Array) -> jax.Array:
        """Up to a constant, with the Jacobian of the constraints."""
        # A method may call this inside a model of its own, which must neither see these sites nor be asked for a key.
        with handlers.block(hide_fn=lambda message: True), handlers.seed(rng_seed=0):
            return -potential_energy(self.model, (), self.data, self._by_site(position))

    @validation_enabled(False)
    def values(self, position: jax.Array) -> Values:
        """Each latent and deterministic site, in the model's own coordinates."""
        return constrain_fn(self.model, (), self.data, self._by_site(position), return_deterministic=True)

    @validation_enabled(False)
    def log_likelihoods(self, position: jax.Array) -> jax.Array:
        """One for each observation of each observed site."""
        latent = {name: own for name, own in self.values(position).items() if name in self.free_shapes}
        sites = handlers.trace(handlers.substitute(self.model, latent)).get_trace(**self.data).values()
        return jnp.concat([jnp.ravel(pointwise_log_prob(site)) for site in sites if holds_observations(site)])

    def start(self, key: jax.Array) -> jax.Array:
        """A random position within ±2, at which the density and its gradient are finite if any tried is so."""

        def position(tries: jax.Array) -> jax.Array:
            return _START_RADIUS * jax.random.uniform(jax.random.fold_in(key, tries), (self.size,), minval=-1)

        def is_unfit(tries: jax.Array) -> jax.Array:
            height, gradient = jax.value_and_grad(self.log_density)(position(tries))
            return ~jnp.isfinite(height + gradient.sum()) & (tries < _MOST_START_TRIES)

        return position(jax.lax.while_loop(is_unfit, lambda tries: tries + 1, jnp.zeros((), int)))

    def scalar_names(self, *sites: str) -> list[str]:
        """As Stan writes them: sigma, mu[1], L[2,1]."""
        names = []
        for site in sites:
            places = [",".join(str(index + 1) for index in place) for place in np.ndindex(self.shapes[site])]
            names += [f"{site}[{place}]" if place else site for place in places]
        return names

    def scalars(self, sites: Sequence[str]) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from positions to the scalars of these sites, in the order of their names."""

        def of_position(position: jax.Array) -> jax.Array:
            values = self.values(position)
            return jnp.concat([jnp.ravel(values[name]) for name in sites]).astype(float)

        return at_many(of_position)


def at_many(function: Callable[[jax.Array], jax.Array]) -> Callable[[np.ndarray], np.ndarray]:
    """Compile a function of one position once, for `(…, size)` positions of any number. It gives `(…, results)`."""
    compiled = jax.jit(lambda block: jax.vmap(function)(block).reshape(len(block), -1).T)

    def apply(positions: np.ndarray) -> np.ndarray:
        with jax.enable_x64(True):
            results = in_equal_blocks(compiled, positions.reshape(-1, positions.shape[-1]))
        return results.T.reshape(*positions.shape[:-1], -1)

    return apply
