"""Integrating a new row's continuous latents out of its density, by importance sampling.

A *particle* is one value of those latents, as an unconstrained vector. Particles come in independent *groups*. In
each, a few are drawn around the mode of the row's posterior, and one from the prior, which reaches any other mode and
bounds the weights. Every row gets the same random numbers, so its score does not depend on the rows beside it.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro.distributions import biject_to

from mdlbench.adapters.program import Program, Site, Values, log_prob
from mdlbench.arrays.jax_kernels import factor

GROUP_SIZE = 4
_PRIOR_STARTS = 4  # the search for the mode starts from the likeliest of so many draws
_DOF = 8  # of the Student t around the mode
_MOST_STEPS = 50
_CLOSE_ENOUGH = 0.01  # the squared distance from the mode, in standard deviations


class Laplace(NamedTuple):
    """A point on the way to the mode. A damping that is added to the curvature shortens the steps from it."""

    position: jax.Array
    height: jax.Array
    gradient: jax.Array
    curvature: jax.Array
    damping: jax.Array

    @classmethod
    def at(cls, log_density: Callable, position: jax.Array, damping: jax.Array) -> "Laplace":
        (height, gradient), push = jax.linearize(jax.value_and_grad(log_density), position)
        _, hessian = jax.vmap(push)(jnp.eye(len(position)))
        return cls(position, height, gradient, -hessian, damping)

    @property
    def whitener(self) -> jax.Array:
        """A triangular W with covariance WᵀW. It holds NaN if the damped curvature is not positive."""
        return factor(self.curvature + self.damping * jnp.eye(len(self.position)))[1]


def _climb(log_density: Callable, start: jax.Array) -> Laplace:
    """Newton's method with Levenberg's damping. A Gaussian posterior takes one step."""

    def is_going(state: tuple[int, Laplace]) -> jax.Array:
        steps, point = state
        return (steps < _MOST_STEPS) & ~(jnp.square(point.whitener @ point.gradient).sum() < _CLOSE_ENOUGH)

    def step(state: tuple[int, Laplace]) -> tuple[int, Laplace]:
        steps, point = state
        whitener = point.whitener
        ahead = Laplace.at(log_density, point.position + whitener.T @ whitener @ point.gradient, point.damping / 10)
        stay = point._replace(damping=jnp.maximum(10 * point.damping, 1))
        return steps + 1, jax.tree.map(partial(jnp.where, ahead.height > point.height), ahead, stay)

    return jax.lax.while_loop(is_going, step, (0, Laplace.at(log_density, start, jnp.zeros(()))))[1]


def _log_student(offsets: jax.Array, point: Laplace, whitener: jax.Array) -> jax.Array:
    d = len(whitener)
    distances = jnp.einsum("...i,ij,...j", offsets, point.curvature + point.damping * jnp.eye(d), offsets)
    constant = math.lgamma((_DOF + d) / 2) - math.lgamma(_DOF / 2) - d / 2 * math.log(_DOF * math.pi)
    return constant - jnp.log(whitener.diagonal()).sum() - (_DOF + d) / 2 * jnp.log1p(distances / _DOF)


class _Row(NamedTuple):
    """One row, under one draw of the shared sites and one choice of its own enumerable ones."""

    program: Program
    given: Values
    draw: Values
    choices: Values
    row: jax.Array

    def _trace(self, fillers: Values) -> dict[str, Site]:
        return self.program.trace(self.row[None], self.given, self.draw | fillers, self.choices)

    def from_prior(self, key: jax.Array) -> Values:
        """The latents by name, unconstrained."""

        def sample(own_key: jax.Array, site: Site) -> jax.Array:
            return site["fn"](rng_key=own_key, sample_shape=site["kwargs"]["sample_shape"])

        names = list(self.program.row_axes)
        keys = jax.random.split(key, len(names))
        sites = self._trace({name: partial(sample, own) for name, own in zip(names, keys, strict=True)})
        return {name: biject_to(sites[name]["fn"].support).inv(sites[name]["value"]) for name in names}

    def log_densities(self, free: Values) -> tuple[jax.Array, jax.Array]:
        """Of unconstrained latents: their prior, and their joint density with the row and each of its clusters."""

        def constrain(value: jax.Array, site: Site) -> jax.Array:
            return biject_to(site["fn"].support)(value)

        sites = self._trace({name: partial(constrain, value) for name, value in free.items()})
        log_jacobian = sum(
            biject_to(sites[name]["fn"].support).log_abs_det_jacobian(value, sites[name]["value"]).sum()
            for name, value in free.items()
        )
        prior = jnp.stack([log_prob(sites[name]) for name in free]).sum() + log_jacobian
        joint = self.program.cluster_terms(sites, len(self.row)) + log_jacobian
        return _or_impossible(prior), _or_impossible(joint)


def _or_impossible(log_densities: jax.Array) -> jax.Array:
    """A particle that rounds to the edge of its support can give NaN or +inf."""
    return jnp.where(log_densities < jnp.inf, log_densities, -jnp.inf)


def _estimates(row: _Row, groups: int, key: jax.Array) -> jax.Array:
    """Each group's estimate of the log of the row's joint density with each cluster, as `(groups, clusters)`."""
    prior_key, normal_key = jax.random.split(key)
    _, unravel = ravel_pytree(row.from_prior(prior_key))
    prior_keys = jax.random.split(prior_key, _PRIOR_STARTS + groups)
    from_prior = jax.vmap(lambda own: ravel_pytree(row.from_prior(own))[0])(prior_keys)
    starts, from_prior = from_prior[:_PRIOR_STARTS], from_prior[_PRIOR_STARTS:]

    def log_joint(particle: jax.Array) -> jax.Array:
        return jax.nn.logsumexp(row.log_densities(unravel(particle))[1])

    point = _climb(log_joint, starts[jax.vmap(log_joint)(starts).argmax()])
    whitener = point.whitener
    d = len(whitener)
    normals = jax.random.normal(normal_key, (groups, GROUP_SIZE - 1, d + _DOF))
    students = normals[..., :d] / jnp.sqrt(jnp.square(normals[..., d:]).mean(-1, keepdims=True))
    particles = jnp.concat([point.position + students @ whitener, from_prior[:, None]], axis=1)

    priors, joints = jax.vmap(jax.vmap(lambda particle: row.log_densities(unravel(particle))))(particles)
    # Where no mode was found, its particles are NaN and weigh nothing, and the prior's alone make the estimate.
    around_mode = _or_impossible(np.log(GROUP_SIZE - 1) + _log_student(particles - point.position, point, whitener))
    log_weights = joints - jnp.logaddexp(around_mode, priors)[..., None]
    return jax.nn.logsumexp(_or_impossible(log_weights), axis=1)


def integrated_terms(
    program: Program, groups: int, given: Values, draw: Values, key: jax.Array, row: jax.Array
) -> jax.Array:
    """What `Program.row_terms` gives, with the continuous latents integrated out: `(groups, clusters)` estimates."""
    by_choice = program.for_each_choice(
        lambda choices: _estimates(_Row(program, given, draw, choices, row), groups, key)
    )
    return by_choice.swapaxes(0, 1).reshape(groups, -1)
