"""The parts that the NumPyro mixtures share: weights from broken sticks, their start, and a quick Gaussian mixture."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from mdlbench.adapters.inputs import check_counts
from mdlbench.errors import check_number

LEARNED = "learned"


class Layout(NamedTuple):
    """Named by the oldest pickles. See `_released.py`."""

    n_sticks: int
    n_columns: int
    is_full: bool


def stick_weights(n_sticks: int, concentration: Any = 1.0, discount: Any = 0.0) -> jax.Array:
    """The weights of a Pitman-Yor process, which with no discount is Dirichlet's. The last takes the remainder."""
    is_uniform = (concentration, discount) == (1, 0)  # which is quicker than Beta(1, 1)
    if concentration == LEARNED:
        concentration = numpyro.sample("concentration", dist.Gamma(2.0, 1.0))
    if discount == LEARNED:
        discount = numpyro.sample("discount", dist.Beta(1.5, 4.0))
    beta = dist.Beta(1 - discount, concentration + discount * np.arange(1, n_sticks))
    sticks = numpyro.sample("sticks", dist.Uniform().expand([n_sticks - 1]) if is_uniform else beta)
    remainders = jnp.exp(np.tri(n_sticks, n_sticks - 1, -1) @ jnp.log(1 - sticks))
    return jnp.asarray(numpyro.deterministic("weights", jnp.append(sticks, 1.0) * remainders))


def check_sticks(n_sticks: int, concentration: Any, discount: Any = 0.0) -> None:
    check_counts(minimum=2, n_sticks=n_sticks)
    if concentration != LEARNED:
        check_number('concentration, unless it is "learned",', concentration, 1e-3)
    if discount != LEARNED:
        check_number('discount, unless it is "learned",', discount, 0, 1)


def start_sticks(links: np.ndarray, concentration: Any = 1.0, discount: Any = 0.0) -> tuple[dict[str, Any], np.ndarray]:
    """First values from `(n, sticks)` indicators of clusters, and the `(sticks, n)` shares that give their means."""
    links = links.T
    weights = links.sum(1) + 0.5
    values = {"sticks": (weights / weights[::-1].cumsum()[::-1])[:-1]}
    values |= {"concentration": 1.5} if concentration == LEARNED else {}
    values |= {"discount": 0.2} if discount == LEARNED else {}
    return values, links / np.maximum(links.sum(1, keepdims=True), 1)


class ByComponents(dist.Distribution):
    """A mixture over rows that is only ever observed. `NumPyroDensity.predict` reads `component_log_probs`."""

    support = dist.constraints.real_vector

    def component_log_probs(self, rows: jax.Array) -> jax.Array:
        """`(components, n)` of ln(weight × density): with the long axis last, the sum vectorises."""
        raise NotImplementedError

    def log_prob(self, value: Any, intermediates: None = None) -> jax.Array:
        return jax.nn.logsumexp(self.component_log_probs(value), axis=0)


class GaussianMixture(ByComponents):
    """Each whitener is a triangular matrix W with precision WᵀW, or a diagonal one as a vector.

    It needs no triangular solve, and so takes a fraction of the time of a mixture of `MultivariateNormal`.
    """

    def __init__(self, weights: Any, means: Any, whiteners: Any) -> None:
        self.weights, self.means, self.whiteners = weights, means, whiteners
        super().__init__(event_shape=means.shape[1:])

    @property
    def covariances(self) -> jax.Array:
        whiteners = self.whiteners
        return whiteners**-2 if whiteners.ndim == 2 else jnp.linalg.inv(whiteners.mT @ whiteners)

    def component_log_probs(self, rows: jax.Array) -> jax.Array:
        means, whiteners = self.means, self.whiteners
        if whiteners.ndim == 2:
            pivots, precisions = whiteners, whiteners**2
            distances = precisions @ (rows**2).T - 2 * (precisions * means) @ rows.T
            distances += (precisions * means**2).sum(1, keepdims=True)
        else:
            pivots = (whiteners * np.eye(means.shape[1])).sum(2)
            affine = jnp.concat([whiteners, -(whiteners * means[:, None]).sum(2, keepdims=True)], axis=2)
            distances = jnp.square(affine.swapaxes(0, 1) @ jnp.vstack([rows.T, jnp.ones(len(rows))])).sum(0)
        return (jnp.log(self.weights) + jnp.log(pivots / np.sqrt(2 * np.pi)).sum(1))[:, None] - distances / 2


def lower_triangles(entries: jax.Array, d: int) -> jax.Array:
    """`(k, d, d)` matrices with a diagonal of 1, and these `(k, d (d − 1) / 2)` entries below it."""
    return jnp.zeros((len(entries), d, d)).at[:, *np.tril_indices(d, -1)].set(entries, unique_indices=True) + np.eye(d)
