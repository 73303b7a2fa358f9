"""NumPyro's No-U-Turn sampler."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer import NUTS

from mdlbench.adapters.inputs import check_counts
from mdlbench.errors import check_choice, check_number
from mdlbench.inference.methods.stages import stages
from mdlbench.inference.posterior import Draws, Posterior

_BLOCK = 25  # transitions in one compiled call


def nuts(
    posterior: Posterior,
    key: jax.Array,
    n_chains: int = 4,
    n_warmup: int = 1000,
    n_draws: int = 2500,
    target_acceptance: float = 0.9,
    max_tree_depth: int = 10,
    dense_mass: bool = False,
) -> Iterator[Draws]:
    """The chains take turns on one core. `MCMC.run` cannot pause, so the kernel is stepped here."""
    check_counts(n_chains=n_chains, n_warmup=n_warmup, max_tree_depth=max_tree_depth)
    check_counts(minimum=4, n_draws=n_draws)
    check_number("target_acceptance", target_acceptance, 0, below=1)
    check_choice("dense_mass", dense_mass, (True, False))
    kernel = NUTS(
        potential_fn=lambda position: -posterior.log_density(position),
        target_accept_prob=target_acceptance,
        max_tree_depth=max_tree_depth,
        dense_mass=dense_mass,
    )

    @jax.jit
    def begin(chain: int) -> Any:
        start_key, chain_key = jax.random.split(jax.random.fold_in(key, chain))
        return kernel.init(chain_key, n_warmup, posterior.start(start_key))

    @jax.jit
    def advance(state: Any, length: int) -> tuple[Any, tuple[jax.Array, jax.Array]]:
        """Make `length` transitions. What follows them in the block is padding."""

        def step(state: Any, turn: jax.Array) -> tuple[Any, tuple[jax.Array, jax.Array]]:
            state = jax.lax.cond(turn < length, lambda: kernel.sample(state, (), {}), lambda: state)
            return state, (state.z, state.diverging)

        return jax.lax.scan(step, state, jnp.arange(_BLOCK))

    states = list(map(begin, range(n_chains)))
    for _, length, _ in stages(n_warmup, _BLOCK):
        states = [advance(state, length)[0] for state in states]
    positions, diverged = np.empty((n_chains, n_draws, posterior.size)), np.empty((n_chains, n_draws), bool)
    for first, length, is_shown in stages(n_draws, _BLOCK):
        end = first + length
        for chain in range(n_chains):
            states[chain], block = advance(states[chain], length)
            positions[chain, first:end], diverged[chain, first:end] = (np.asarray(own)[:length] for own in block)
        if is_shown:
            yield Draws(positions[:, :end], diverged[:, :end])
