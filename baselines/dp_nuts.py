"""A Dirichlet-process Gaussian mixture by the No-U-Turn sampler."""

import math
from functools import partial

import jax
import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from numpyro.infer import NUTS
from numpyro.infer.hmc import HMCState
from scipy.special import logsumexp

from mdlbench.baselines._inputs import check_counts
from mdlbench.baselines._stick_breaking import (
    Layout,
    StickBreakingDensity,
    coefficients_at,
    energy,
    kmeans_start,
    moments,
)

# Partitions are compared pair by pair, so on this many rows at most.
MAX_COMPARED_ROWS = 300


class NutsDP(StickBreakingDensity):
    """Averages the draws of `n_chains` chains. `predict` uses the draw with the most typical clusters.

    `diagnostics_` holds the number of `divergences` after warm-up, and the split `r_hat` and the `ess`
    of the training log-likelihood, which does not depend on how the components are numbered.

    Parameters
    ----------
    n_sticks : int, default=10
        The most components.
    covariance_type : {"full", "diag"}, default="full"
    n_chains, n_warmup, n_draws, max_tree_depth : int, default=4, 200, 200 and 6
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> NutsDP(2, n_chains=1, n_warmup=10, n_draws=10).fit(X).score_samples(X).shape
    (30,)
    """

    def __init__(
        self,
        n_sticks: int = 10,
        covariance_type: str = "full",
        n_chains: int = 4,
        n_warmup: int = 200,
        n_draws: int = 200,
        max_tree_depth: int = 6,
        random_state: int | None = None,
    ) -> None:
        self.n_sticks = n_sticks
        self.covariance_type = covariance_type
        self.n_chains = n_chains
        self.n_warmup = n_warmup
        self.n_draws = n_draws
        self.max_tree_depth = max_tree_depth
        self.random_state = random_state

    def _fit(self, rows: np.ndarray) -> None:
        check_counts(n_chains=self.n_chains, n_warmup=self.n_warmup, max_tree_depth=self.max_tree_depth)
        # Split R-hat needs two draws in each half of a chain.
        check_counts(minimum=4, n_draws=self.n_draws)
        self.layout_ = layout = self._checked_layout()
        rng = np.random.default_rng(self.random_state)
        row_moments = moments(rows, layout, self.units_.blur)
        run_chain = partial(
            _run_chain, layout=layout, n_warmup=self.n_warmup, n_draws=self.n_draws, depth=self.max_tree_depth
        )
        with jax.enable_x64(True):
            chains = [
                run_chain(rng.integers(2**31), kmeans_start(rows, layout, rng), row_moments)
                for _ in range(self.n_chains)
            ]
            positions, diverged = map(np.concatenate, zip(*jax.device_get(chains), strict=True))
            self.draws_ = np.array(coefficients_at(positions, layout))
        log_likelihoods = np.array([logsumexp(draw @ row_moments.T, axis=0).sum() for draw in self.draws_])
        self.clustering_ = _most_typical(self.draws_, row_moments)
        by_chain = log_likelihoods.reshape(self.n_chains, self.n_draws)
        self.diagnostics_ = {
            "divergences": float(diverged.sum()),
            "r_hat": float(split_gelman_rubin(by_chain)),
            "ess": float(effective_sample_size(by_chain)),
        }


def _most_typical(draws: np.ndarray, row_moments: np.ndarray) -> np.ndarray:
    """The draw that agrees best with the others on which rows go together. The likeliest one overfits."""
    compared = row_moments[:: math.ceil(len(row_moments) / MAX_COMPARED_ROWS)]
    partitions = (draws @ compared.T).argmax(axis=1)
    together = sum(np.equal.outer(labels, labels) for labels in partitions) / len(partitions)
    distances = [np.square(np.equal.outer(labels, labels) - together).sum() for labels in partitions]
    return draws[np.argmin(distances)]


@partial(jax.jit, static_argnames=("layout", "n_warmup", "n_draws", "depth"))
def _run_chain(
    seed: jax.Array,
    start: jax.Array,
    row_moments: jax.Array,
    layout: Layout,
    n_warmup: int,
    n_draws: int,
    depth: int,
) -> tuple[jax.Array, jax.Array]:
    """The positions after warm-up, and whether the trajectory to each diverged."""
    # The kernel is driven directly, because numpyro.infer.MCMC compiles anew for every fit.
    kernel = NUTS(potential_fn=partial(energy, row_moments=row_moments, layout=layout), max_tree_depth=depth)

    def step(state: HMCState, _: None) -> tuple[HMCState, tuple[jax.Array, jax.Array]]:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.diverging)

    state = kernel.init(jax.random.key(seed), n_warmup, start)
    _, (positions, diverged) = jax.lax.scan(step, state, length=n_warmup + n_draws)
    return positions[n_warmup:], diverged[n_warmup:]
