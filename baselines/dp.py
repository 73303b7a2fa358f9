"""A Dirichlet-process Gaussian mixture by stochastic variational inference."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.optim import Adam

from mdlbench.baselines._inputs import check_counts
from mdlbench.baselines._stick_breaking import (
    Layout,
    StickBreakingDensity,
    coefficients_at,
    energy,
    kmeans_start,
    moments,
)

FIRST_STEP_SIZE, LAST_STEP_SIZE = 0.03, 0.003
FIRST_SPREAD = 0.1


class DP(StickBreakingDensity):
    """Averages `n_draws` draws from each of `n_starts` mean-field posteriors.

    `predict` uses the median of the posterior with the best evidence bound.

    Parameters
    ----------
    n_sticks : int, default=10
        The most components.
    covariance_type : {"full", "diag"}, default="full"
    n_starts, n_steps, n_draws : int, default=8, 1500 and 200
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> DP(2, n_starts=1, n_steps=20).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        n_sticks: int = 10,
        covariance_type: str = "full",
        n_starts: int = 8,
        n_steps: int = 1500,
        n_draws: int = 200,
        random_state: int | None = None,
    ) -> None:
        self.n_sticks = n_sticks
        self.covariance_type = covariance_type
        self.n_starts = n_starts
        self.n_steps = n_steps
        self.n_draws = n_draws
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(n_starts=self.n_starts, n_steps=self.n_steps, n_draws=self.n_draws)
        self.layout_ = layout = self._checked_layout()
        rng = np.random.default_rng(self.random_state)
        row_moments = moments(rows, layout, self.units_.blur)
        draws, medians, losses = [], [], []
        with jax.enable_x64(True):
            for _ in range(self.n_starts):
                start = kmeans_start(rows, layout, rng)
                noise = rng.standard_normal((self.n_steps, len(start)), dtype=np.float32)
                mean, spread, step_losses = jax.device_get(_fit_posterior(start, noise, row_moments, layout))
                positions = mean + spread * rng.standard_normal((self.n_draws, len(start)))
                mixtures = np.asarray(coefficients_at(np.vstack([mean, positions]), layout))
                medians.append(mixtures[0].copy())
                draws.append(mixtures[1:])
                # One step's loss is a one-draw estimate, too noisy to rank the starts by.
                losses.append(step_losses[self.n_steps * 9 // 10 :].mean())
        self.draws_ = np.concatenate(draws)
        self.clustering_ = medians[np.argmin(losses)]


@partial(jax.jit, static_argnames="layout")
def _fit_posterior(
    start: jax.Array, noise: jax.Array, row_moments: jax.Array, layout: Layout
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The means and standard deviations of a normal posterior over positions, and each step's loss.

    This is NumPyro's `SVI` with `AutoDiagonalNormal`, but for taking a row of `noise` for each step:
    their search for a start and their random numbers would be most of the compile time.
    """
    decay = np.log(LAST_STEP_SIZE / FIRST_STEP_SIZE) / len(noise)
    optimizer = Adam(lambda step: FIRST_STEP_SIZE * jnp.exp(decay * step))

    def negative_bound(params: jax.Array, draw: jax.Array) -> tuple[jax.Array, None]:
        mean, log_spread = params
        return energy(mean + jnp.exp(log_spread) * draw, row_moments, layout) - log_spread.sum(), None

    def step(state: Any, draw: jax.Array) -> tuple[Any, jax.Array]:
        (loss, _), state = optimizer.eval_and_update(partial(negative_bound, draw=draw), state)
        return state, loss

    state = optimizer.init(jnp.stack([start, jnp.full_like(start, np.log(FIRST_SPREAD))]))
    state, losses = jax.lax.scan(step, state, noise)
    mean, log_spread = optimizer.get_params(state)
    return mean, jnp.exp(log_spread), losses
