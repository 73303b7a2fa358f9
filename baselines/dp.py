"""A Dirichlet-process Gaussian mixture as a NumPyro program, and its fit by stochastic variational inference."""

from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from numpyro import deterministic, sample
from numpyro.distributions import Cauchy, Gamma, LogNormal, Normal

from mdlbench.adapters.numpyro_density import NumPyroDensity
from mdlbench.adapters.standardized import Units
from mdlbench.baselines._released import migrated
from mdlbench.baselines._search import kmeans_links
from mdlbench.baselines._stick_breaking import (
    GaussianMixture,
    check_sticks,
    lower_triangles,
    start_sticks,
    stick_weights,
)
from mdlbench.errors import InputError, check_choice

# Beyond this, the draws take gigabytes.
MAX_FULL_COLUMNS = 100


def dirichlet_process(X: Any, units: Units, n_sticks: int = 10, diagonal: bool = False, **process: Any) -> None:
    """Within a component, each column is a regression on those before it. Components borrow from one another."""
    k, d, pairs = n_sticks, X.shape[1], X.shape[1] * (X.shape[1] - 1) // 2
    (centre, scale, blur), weights = units, stick_weights(k, **process)
    centres = sample("centres", Normal().expand([k, d]))
    widths = sample("widths", LogNormal(-0.7, 1).expand([d]))
    tightness = sample("by_column", Gamma(2, 2).expand([k, d])) * sample("overall", Gamma(4, 4).expand([k, 1]))
    whiteners = 1 / jnp.sqrt(widths**2 / tightness + blur)
    if not diagonal:
        shared = sample("shared_slopes", Cauchy(0, 0.2).expand([pairs]))
        variety = sample("variety", LogNormal(np.log(1.5 / d), 0.7))
        slopes = shared + variety * sample("own_slopes", Normal().expand([k, pairs]))
        whiteners = (whiteners * widths)[..., None] * lower_triangles(slopes, d) / widths
    mixture = GaussianMixture(weights, centres, whiteners)
    deterministic("means", centre + scale * centres)
    deterministic("covariances", mixture.covariances * scale * (scale if diagonal else scale[:, None]))
    sample("x", mixture, obs=X)


def start(
    X: np.ndarray, random: np.random.Generator, units: Units, n_sticks: int = 10, diagonal: bool = False, **process: Any
) -> dict[str, Any]:
    """Round components, half as wide as the data, on k-means clusters."""
    values, shares = start_sticks(kmeans_links(X, n_sticks, random), **process)
    values |= {"centres": shares @ X, "widths": 0.5, "by_column": 1, "overall": 1}
    return values | ({} if diagonal else {"shared_slopes": 0, "variety": 1.5 / X.shape[1], "own_slopes": 0})


class DirichletProcess(NumPyroDensity):
    """What `dp`, `dp_nuts` and `pitman_yor` share: the program, with their own arguments as its keywords."""

    _is_checked = True
    n_sticks: int
    covariance_type: str
    concentration: float | str
    discount: float | str = 0.0

    def _arguments(self) -> dict[str, Any]:
        check_sticks(self.n_sticks, self.concentration, self.discount)
        check_choice("covariance_type", self.covariance_type, ("full", "diag"))
        if self.covariance_type == "full" and self.n_features_in_ > MAX_FULL_COLUMNS:
            raise InputError(
                f"Full covariances take at most {MAX_FULL_COLUMNS} columns, got {self.n_features_in_}. "
                "Set covariance_type=diag."
            )
        process = {"concentration": self.concentration, "discount": self.discount}
        return {"n_sticks": self.n_sticks, "diagonal": self.covariance_type == "diag", **process}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(vars(cast(Any, type(self))()) | migrated(state))


class DP(DirichletProcess):
    """Averages `n_draws` draws from each of `n_starts` mean-field posteriors. See `NumPyroDensity` for what it offers.

    Parameters
    ----------
    n_sticks : int, default=10
        The most components.
    covariance_type : {"full", "diag"}, default="full"
    n_starts, n_steps, n_draws : int, default=8, 1000 and 200
    random_state : int, optional
    concentration : float or "learned", default=1.0

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> DP(3, n_starts=1, n_steps=20).fit(X).posterior_["means"].shape
    (1, 200, 3, 2)
    """

    def __init__(
        self,
        n_sticks: int = 10,
        covariance_type: str = "full",
        n_starts: int = 8,
        n_steps: int = 1000,
        n_draws: int = 200,
        random_state: int | None = None,
        concentration: float | str = 1.0,
    ) -> None:
        effort: dict[str, Any] = {"n_starts": n_starts, "n_steps": n_steps, "n_draws": n_draws}
        super().__init__(dirichlet_process, keep="all", start=start, random_state=random_state, **effort)
        self.n_sticks = n_sticks
        self.covariance_type = covariance_type
        self.concentration = concentration
