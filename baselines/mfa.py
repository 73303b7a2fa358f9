"""A mixture of factor analysers as a NumPyro program, with each row's factors integrated out."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular
from numpyro import deterministic, sample
from numpyro.distributions import Gamma, LogNormal, Normal

from mdlbench.adapters.inputs import check_counts
from mdlbench.adapters.numpyro_density import NumPyroDensity
from mdlbench.adapters.standardized import Units
from mdlbench.baselines._search import kmeans_links
from mdlbench.baselines._stick_breaking import ByComponents, check_sticks, start_sticks, stick_weights


class FactorMixture(ByComponents):
    """Covariances `LᵀL + diag(noise)`, for `(components, factors, columns)` loadings L, by Woodbury's identity."""

    def __init__(self, weights: Any, means: Any, loadings: Any, noise: Any) -> None:
        self.weights, self.means, self.loadings, self.noise = weights, means, loadings, noise
        super().__init__(event_shape=means.shape[1:])

    def component_log_probs(self, rows: Any) -> Any:
        means, scaled, unit = self.means, self.loadings / self.noise[:, None], np.eye(self.loadings.shape[1])
        root = jnp.linalg.cholesky(unit + scaled @ self.loadings.mT)
        explaining = solve_triangular(root, scaled, lower=True)
        explained = jnp.square(explaining @ rows.T - explaining @ means[..., None]).sum(1)
        distances = (1 / self.noise) @ (rows**2).T - 2 * (means / self.noise) @ rows.T - explained
        constants = (jnp.log(2 * np.pi * self.noise) + means**2 / self.noise).sum(1) / 2
        return (jnp.log(self.weights) - jnp.log((root * unit).sum(2)).sum(1) - constants)[:, None] - distances / 2


def factor_analysers(X: Any, units: Units, n_sticks: int, n_factors: int) -> None:
    """Components vary about shared loadings and noise. A factor that is not needed shrinks away."""
    k, d, r = n_sticks, X.shape[1], min(n_factors, X.shape[1])
    weights = stick_weights(k)
    centres = sample("centres", Normal().expand([k, d]))
    size = sample("size", LogNormal(0, 0.3).expand([k, 1]))
    noise = (size * sample("widths", LogNormal(-1.5, 1).expand([d]))) ** 2 / sample("tight", Gamma(4, 4).expand([k, d]))
    shared = sample("relevance", LogNormal(-1.5, 1).expand([r, 1])) * sample("shared", Normal().expand([r, d]))
    own = sample("variety", LogNormal(-2.5, 1).expand([r, 1])) * sample("own", Normal().expand([k, r, d]))
    mixture = FactorMixture(weights, centres, size[..., None] * (shared + own), noise + units.blur)
    deterministic("means", units.centre + units.scale * centres)
    deterministic("loadings", mixture.loadings * units.scale)
    deterministic("noise", mixture.noise * units.scale**2)
    sample("x", mixture, obs=X)


def start(X: np.ndarray, random: np.random.Generator, units: Units, n_sticks: int, n_factors: int) -> dict[str, Any]:
    """At k-means clusters, with the principal components of all rows as the shared loadings."""
    (values, shares), r = start_sticks(kmeans_links(X, n_sticks, random)), min(n_factors, X.shape[1])
    variances, directions = np.linalg.eigh(X.T @ X / len(X))
    relevance = np.sqrt(np.maximum(variances[::-1][:r, None], 1e-3) / X.shape[1]) / 2
    values |= {"centres": shares @ X, "relevance": relevance, "shared": directions.T[::-1][:r] * np.sqrt(X.shape[1])}
    return values | {"size": 1, "widths": 0.3, "tight": 1, "variety": 0.1, "own": 0}


class FactorAnalysers(NumPyroDensity):
    """Averages `n_draws` draws from each of `n_starts` mean-field posteriors. See `NumPyroDensity` for what it offers.

    Parameters
    ----------
    n_sticks, n_factors : int, default=8 and 10
        The most components, and the most factors in each.
    n_starts, n_steps, n_draws : int, default=4, 1000 and 100
    random_state : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 3))
    >>> FactorAnalysers(2, 1, n_starts=1, n_steps=20).fit(X).posterior_["loadings"].shape
    (1, 100, 2, 1, 3)
    """

    _is_checked = True

    def __init__(
        self,
        n_sticks: int = 8,
        n_factors: int = 10,
        n_starts: int = 4,
        n_steps: int = 1000,
        n_draws: int = 100,
        random_state: int | None = None,
    ) -> None:
        effort: dict[str, Any] = {"n_starts": n_starts, "n_steps": n_steps, "n_draws": n_draws}
        super().__init__(factor_analysers, keep="all", start=start, random_state=random_state, **effort)
        self.n_sticks = n_sticks
        self.n_factors = n_factors

    def _arguments(self) -> dict[str, Any]:
        check_sticks(self.n_sticks, 1.0)
        check_counts(n_factors=self.n_factors)
        return {"n_sticks": self.n_sticks, "n_factors": self.n_factors}
