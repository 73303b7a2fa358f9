"""The five posteriors that ship with mdlbench. Their data and reference draws are from posteriordb.

A scale's prior is cut at 0, and a parameter that has no prior there is flat.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from numpyro import deterministic, factor, sample
from numpyro.distributions import constraints


def _flat(support: constraints.Constraint, shape: tuple[int, ...] = ()) -> dist.Distribution:
    return dist.ImproperUniform(support, batch_shape=(), event_shape=shape)


def low_dim_gauss_mix(N: int, y: np.ndarray) -> None:
    """Two normal components. Their means are ordered, so the labels cannot switch."""
    mu = sample("mu", _flat(constraints.ordered_vector, (2,)))
    factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = sample("theta", dist.Beta(5, 5))
    weights = dist.Categorical(jnp.array([theta, 1 - theta]))
    sample("y", dist.MixtureSameFamily(weights, dist.Normal(mu, sigma)).expand([N]), obs=y)


def eight_schools(J: int, y: np.ndarray, sigma: np.ndarray) -> None:
    """Effects around a common mean, in the non-centred form, which has no funnel."""
    mu = sample("mu", dist.Normal(0, 5))
    tau = sample("tau", dist.HalfCauchy(5))
    offsets = sample("offsets", dist.Normal().expand([J]))
    theta = deterministic("theta", mu + tau * jnp.asarray(offsets))
    sample("y", dist.Normal(theta, sigma), obs=y)


def kidiq(N: int, kid_score: np.ndarray, mom_iq: np.ndarray, **unused: Any) -> None:
    """A regression on a column that is not centred, so its intercept and slope are correlated at −0.99."""
    intercept, slope = jnp.asarray(sample("beta", _flat(constraints.real_vector, (2,))))
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    sample("kid_score", dist.Normal(intercept + slope * mom_iq, sigma).expand([N]), obs=kid_score)


def arK(K: int, T: int, y: np.ndarray) -> None:
    """An autoregression on the last K values."""
    alpha = sample("alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([K]))
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    lagged = np.column_stack([y[K - lag : T - lag] for lag in range(1, K + 1)])
    sample("y", dist.Normal(alpha + jnp.dot(lagged, beta), sigma), obs=y[K:])


def garch(T: int, y: np.ndarray, sigma1: float) -> None:
    """GARCH(1, 1): each variance follows from the last variance and the last residual."""
    mu = sample("mu", _flat(constraints.real))
    alpha0 = sample("alpha0", _flat(constraints.positive))
    alpha1 = sample("alpha1", _flat(constraints.unit_interval))
    beta1 = sample("beta1", _flat(constraints.interval(0, 1 - alpha1)))

    def step(variance: jax.Array, residual: jax.Array) -> tuple[jax.Array, jax.Array]:
        return alpha0 + alpha1 * residual**2 + beta1 * variance, variance

    _, variances = jax.lax.scan(step, jnp.asarray(sigma1**2, float), jnp.asarray(y - mu), length=T)
    sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=y)
