"""A user's NumPyro model, which the pickles beside this file name."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist


def two_groups(X):
    weights = numpyro.sample("weights", dist.Dirichlet(jnp.ones(2)))
    means = numpyro.sample("means", dist.Normal().expand([2, X.shape[1]]))
    numpyro.deterministic("distance", jnp.linalg.norm(means[0] - means[1]))
    with numpyro.plate("rows", len(X)):
        group = numpyro.sample("group", dist.Categorical(weights))
        numpyro.sample("x", dist.Normal(means[group], 0.7).to_event(1), obs=X)
