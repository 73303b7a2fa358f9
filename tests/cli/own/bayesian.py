"""What a user brings to `task=inference`: models, and methods."""

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import sample

from mdlbench.inference import Draws

RUNS = []


def regression(x, y):
    """With a known noise, so that the posterior is Gaussian."""
    beta = sample("beta", dist.Normal(0, 1000).expand([2]))
    sample("y", dist.Normal(beta[0] + beta[1] * x, 2), obs=y)


def two_modes():
    sample("root", dist.MixtureSameFamily(dist.Categorical(jnp.ones(2) / 2), dist.Normal(jnp.array([-5, 5]), 0.1)))


def guess(posterior, key, spread):
    RUNS.append(spread)
    if spread < 0:
        raise ValueError("no spread")
    return Draws(np.random.default_rng(0).normal(0, spread, (100, posterior.size)))
