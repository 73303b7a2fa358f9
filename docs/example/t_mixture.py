"""A NumPyro model of your own: a mixture with heavy tails."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist


def t_mixture(X, count):
    weights = numpyro.sample("weights", dist.Dirichlet(jnp.ones(count)))
    means = numpyro.sample("means", dist.Normal().expand([count, X.shape[1]]))
    scales = numpyro.sample("scales", dist.LogNormal(-1, 1).expand([count, X.shape[1]]))
    with numpyro.plate("rows", len(X)):
        cluster = numpyro.sample("cluster", dist.Categorical(weights))
        numpyro.sample("x", dist.StudentT(5, means[cluster], scales[cluster]).to_event(1), obs=X)
