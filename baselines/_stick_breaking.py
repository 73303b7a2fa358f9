"""The NumPyro Dirichlet-process mixture that `dp` and `dp_nuts` share, and its posterior predictive.

A component's ln(weight × density) is linear in a row's first and second moments. So a mixture is held
as one row of coefficients per component, and scoring is one matrix product.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpy.typing import ArrayLike
from numpyro.infer.util import potential_energy
from scipy.special import logit
from sklearn.cluster import KMeans

from mdlbench.baselines._inputs import check_counts
from mdlbench.baselines._search import ignoring_convergence
from mdlbench.baselines._units import StandardizedDensity
from mdlbench.errors import InputError, check_choice

# Beyond this, the second moments of the rows and of the draws take gigabytes.
MAX_FULL_COLUMNS = 100
# The prior expects components about half as wide as the data.
LOG_SCALE_PRIOR = 0.7

Latents = dict[str, jax.Array]


class Layout(NamedTuple):
    """The sizes that fix the model's arrays."""

    n_sticks: int
    n_columns: int
    is_full: bool

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """The pairs of columns whose products the density depends on."""
        return np.tril_indices(self.n_columns) if self.is_full else np.diag_indices(self.n_columns)

    @property
    def freedom(self) -> int:
        """Of the Wishart prior. Diagonal covariances have a one-dimensional Wishart per column."""
        return self.n_columns + 2 if self.is_full else 3

    @property
    def pivot_freedoms(self) -> np.ndarray:
        """Of the chi-squared diagonal in Bartlett's decomposition."""
        return self.freedom - np.arange(self.n_columns, dtype=float) * self.is_full

    @property
    def n_couplings(self) -> int:
        return len(self.pairs[0]) - self.n_columns


def moments(rows: np.ndarray, layout: Layout, blur: np.ndarray | None = None) -> np.ndarray:
    """(1, x, x xᵀ) for each row, or its expectation over N(x, diag(blur))."""
    first, second = layout.pairs
    products = rows[:, first] * rows[:, second]
    if blur is not None:
        products[:, first == second] += blur
    return np.column_stack([np.ones(len(rows)), rows, products])


def coefficients(latents: Latents, layout: Layout) -> jax.Array:
    """Per component, the vector whose product with `moments` is ln(weight × density)."""
    sticks, means, d = latents["sticks"], latents["means"], layout.n_columns
    # The last component takes the remainder.
    log_weights = jnp.append(jnp.log(sticks), 0.0) + jnp.append(0.0, jnp.cumsum(jnp.log1p(-sticks)))
    scales = latents["scales"] / np.sqrt(layout.freedom)
    if layout.is_full:
        below_rows, below_columns = np.tril_indices(d, -1)
        factors = jnp.sqrt(latents["pivots"])[:, :, None] * np.eye(d)
        factors = factors.at[:, below_rows, below_columns].set(latents["couplings"], unique_indices=True)
        factors *= scales[:, None]
        precisions = factors @ factors.mT
        linear = (precisions * means[:, None, :]).sum(axis=2)
        first, second = layout.pairs
        quadratic = precisions[:, first, second] * np.where(first == second, -0.5, -1.0)
    else:
        precisions = latents["pivots"] * scales**2
        linear, quadratic = precisions * means, -precisions / 2
    log_dets = jnp.log(latents["pivots"]).sum(axis=1) + 2 * jnp.log(scales).sum()
    constant = log_weights + (log_dets - d * np.log(2 * np.pi) - (linear * means).sum(axis=1)) / 2
    return jnp.column_stack([constant, linear, quadratic])


def priors(layout: Layout) -> dict[str, dist.Distribution]:
    k, d = layout.n_sticks, layout.n_columns
    return {
        # Beta(1, 1): a concentration of 1.
        "sticks": dist.Uniform().expand([k - 1]),
        "means": dist.Normal().expand([k, d]),
        # Shared by all components, so that small ones learn their width from large ones.
        "scales": dist.LogNormal(LOG_SCALE_PRIOR, 1.0).expand([d]),
        "pivots": dist.Chi2(layout.pivot_freedoms).expand([k, d]),
        "couplings": dist.Normal().expand([k, layout.n_couplings]),
    }


def model(row_moments: jax.Array, layout: Layout) -> None:
    """Truncated stick-breaking, in standardised units, with the assignments summed out."""
    latents = {name: jnp.asarray(numpyro.sample(name, prior)) for name, prior in priors(layout).items()}
    numpyro.factor("rows", jax.nn.logsumexp(coefficients(latents, layout) @ row_moments.T, axis=0).sum())


# Inference moves a position: all the latents, unconstrained, in one vector. XLA compiles that several
# times faster than an array per latent.


def _split(position: jax.Array, layout: Layout) -> Latents:
    shapes = {name: prior.shape() for name, prior in priors(layout).items()}
    parts = jnp.split(position, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


def energy(position: jax.Array, row_moments: jax.Array, layout: Layout) -> jax.Array:
    """Minus the log-posterior of a position, up to a constant."""
    with numpyro.validation_enabled(False):
        return potential_energy(model, (row_moments, layout), {}, _split(position, layout))


@partial(jax.jit, static_argnames="layout")
def coefficients_at(positions: jax.Array, layout: Layout) -> jax.Array:
    """The mixture at each position, shape (positions, sticks, coefficients)."""
    constrain = {name: dist.biject_to(prior.support) for name, prior in priors(layout).items()}

    def mixture(position: jax.Array) -> jax.Array:
        latents = {name: constrain[name](part) for name, part in _split(position, layout).items()}
        return coefficients(latents, layout)

    return jax.vmap(mixture)(positions)


def kmeans_start(rows: np.ndarray, layout: Layout, rng: np.random.Generator) -> np.ndarray:
    """A position at k-means clusters, largest first, since the prior favours the early sticks."""
    k, d = layout.n_sticks, layout.n_columns
    n_clusters = min(k, len(rows))
    with ignoring_convergence():
        kmeans = KMeans(n_clusters, n_init=1, random_state=rng.integers(2**31)).fit(rows)
    sizes = np.bincount(kmeans.labels_, minlength=k)
    order = np.argsort(-sizes, kind="stable")
    weights = sizes[order] + 0.5
    parts_in_order_of_priors = [
        logit((weights / weights[::-1].cumsum()[::-1])[:-1]),
        np.pad(kmeans.cluster_centers_, ((0, k - n_clusters), (0, 0)))[order].ravel(),
        np.full(d, LOG_SCALE_PRIOR),
        np.tile(np.log(layout.pivot_freedoms), k),
        np.zeros(k * layout.n_couplings),
    ]
    return np.concatenate(parts_in_order_of_priors)


class StickBreakingDensity(StandardizedDensity):
    """The mean density of posterior draws.

    `_fit` sets `layout_`, `draws_` (draws, sticks, coefficients), and `clustering_`: one mixture to
    take labels from, since the components of different draws do not correspond.
    """

    n_sticks: int
    covariance_type: str
    layout_: Layout
    draws_: np.ndarray
    clustering_: np.ndarray

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = self._standardize(X)
        return (moments(rows, self.layout_) @ self.clustering_.T).argmax(axis=1)

    def _log_density(self, rows: np.ndarray) -> np.ndarray:
        joint = moments(rows, self.layout_) @ self.draws_.reshape(-1, self.draws_.shape[-1]).T
        # In place: SciPy's logsumexp takes several times as long on this many components.
        peaks = joint.max(axis=1, keepdims=True)
        joint -= peaks
        # exp is slow where it underflows, and such terms add nothing.
        np.exp(np.maximum(joint, -100, out=joint), out=joint)
        return peaks[:, 0] + np.log(joint.sum(axis=1) / len(self.draws_))

    def _checked_layout(self) -> Layout:
        check_counts(minimum=2, n_sticks=self.n_sticks)
        check_choice("covariance_type", self.covariance_type, ("full", "diag"))
        is_full = self.covariance_type == "full"
        if is_full and self.n_features_in_ > MAX_FULL_COLUMNS:
            raise InputError(
                f"Full covariances take at most {MAX_FULL_COLUMNS} columns, got {self.n_features_in_}. "
                "Set covariance_type=diag."
            )
        return Layout(self.n_sticks, self.n_features_in_, is_full)
