"""Pathfinder (Zhang, Carpenter, Gelman and Vehtari, 2022), from BlackJAX: the best Gaussian along L-BFGS's path."""

from collections.abc import Iterator

import jax
from blackjax.vi.pathfinder import approximate, sample

from mdlbench.adapters.inputs import check_counts
from mdlbench.inference.posterior import FEWEST_APPROXIMATE_DRAWS, Draws, Posterior

_LEAST_GAIN = 1e-13  # of a step, as a share of the log-density. At BlackJAX's 1e-5, the path stops on a long ridge


def pathfinder(posterior: Posterior, key: jax.Array, n_steps: int = 100, n_draws: int = 10_000) -> Iterator[Draws]:
    check_counts(n_steps=n_steps)
    check_counts(minimum=FEWEST_APPROXIMATE_DRAWS, n_draws=n_draws)

    @jax.jit
    def run(key: jax.Array) -> Draws:
        start_key, path_key, draw_key = jax.random.split(key, 3)
        start = posterior.start(start_key)
        best, _ = approximate(path_key, posterior.log_density, start, maxiter=n_steps, ftol=_LEAST_GAIN)
        positions, log_densities = sample(draw_key, best, n_draws)
        return Draws(positions, log_densities=log_densities)

    yield run(key)
