"""Laplace's approximation: a Gaussian at the posterior's mode, in unconstrained coordinates."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from scipy import linalg, optimize, stats

from mdlbench.adapters.inputs import check_counts
from mdlbench.arrays import blas
from mdlbench.errors import InputError
from mdlbench.inference.posterior import FEWEST_APPROXIMATE_DRAWS, Draws, Posterior

_MOST_NEWTON_STEPS = 100
_CLOSE_ENOUGH = 0.01  # the squared distance from the mode, in standard deviations


class Gaussian(NamedTuple):
    mean: np.ndarray
    root: np.ndarray  # triangular, with root @ root.T as the covariance

    def draw(self, random: np.random.Generator, count: int) -> Draws:
        noise = random.standard_normal((count, len(self.mean)))
        log_densities = stats.norm.logpdf(noise).sum(1) - np.log(self.root.diagonal()).sum()
        return Draws(self.mean + noise @ self.root.T, log_densities=log_densities)


def generator(key: jax.Array) -> np.random.Generator:
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def at_mode(posterior: Posterior, key: jax.Array, n_starts: int) -> Gaussian | None:
    """The best of some searches by L-BFGS, finished by Newton's method. None if that finds no peak."""
    start = jax.jit(lambda number: posterior.start(jax.random.fold_in(key, number)))
    height_and_slope = jax.jit(jax.value_and_grad(posterior.log_density))
    hessian = jax.jit(jax.hessian(posterior.log_density))

    def cost(position: np.ndarray) -> tuple[float, np.ndarray]:
        height, slope = map(np.asarray, height_and_slope(position))
        return (-height.item(), -slope) if np.isfinite(height + slope.sum()) else (np.inf, np.zeros_like(slope))

    def curvature(position: np.ndarray) -> np.ndarray:
        return -np.asarray(hessian(position))

    with np.errstate(all="ignore"), blas.one_thread():  # on such small matrices, more threads only wait
        ends = [optimize.minimize(cost, np.asarray(start(i)), jac=True, method="L-BFGS-B") for i in range(n_starts)]
        best = min(ends, key=lambda end: end.fun).x
        try:
            options = {"maxiter": _MOST_NEWTON_STEPS, "max_trust_radius": np.inf, "gtol": 1e-9}
            peak = optimize.minimize(cost, best, jac=True, hess=curvature, method="trust-exact", options=options)
            root = linalg.inv(linalg.cholesky(curvature(peak.x)))
        except ValueError:  # the curvature is not finite, or not positive
            return None
    is_peak = np.isfinite(peak.fun) and np.square(peak.jac @ root).sum() < _CLOSE_ENOUGH
    return Gaussian(peak.x, root) if is_peak else None


def laplace(posterior: Posterior, key: jax.Array, n_starts: int = 4, n_draws: int = 10_000) -> Iterator[Draws]:
    check_counts(n_starts=n_starts)
    check_counts(minimum=FEWEST_APPROXIMATE_DRAWS, n_draws=n_draws)
    gaussian = at_mode(posterior, key, n_starts)
    if gaussian is None:
        raise InputError("No mode was found at which the posterior curves down in every direction, as in a funnel.")
    yield gaussian.draw(generator(key), n_draws)
