"""A Dirichlet-process latent class model for discrete and mixed tables, as a NumPyro program."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from numpyro import deterministic, sample
from numpyro.distributions import Gamma, LogNormal, Normal, constraints

from mdlbench.adapters.numpyro_density import NumPyroDensity
from mdlbench.adapters.standardized import Units
from mdlbench.baselines._classes import Classes, Design
from mdlbench.baselines._search import kmeans_links
from mdlbench.baselines._stick_breaking import LEARNED, ByComponents, check_sticks, start_sticks, stick_weights


class ClassMixture(ByComponents):
    support = constraints.dependent(event_dim=1)  # the table's reader has checked each column

    def __init__(self, classes: Classes, design: Design, n_columns: int) -> None:
        self.classes, self.design = classes, design
        super().__init__(event_shape=(n_columns,))

    def component_log_probs(self, rows: Any) -> Any:
        factorials = jnp.nansum(gammaln(rows[:, self.design.counts] + 1), axis=1)
        return self.classes.log_joint(jnp.hstack(self.design.features(rows))) - factorials


def latent_classes(X: Any, units: Units, families: tuple, levels: tuple, n_sticks: int, concentration: Any) -> None:
    """A class's log-rates and log-odds vary about the table's, by an amount that is learned."""
    k, design = n_sticks, Design.of(families, levels)
    d, n_counts, own = len(design.measurements), len(design.counts), design.measurements
    weights = stick_weights(k, concentration)
    centres = sample("centres", Normal().expand([k, d]))
    widths = sample("widths", LogNormal(-0.7, 1).expand([d]))
    variances = widths**2 / sample("tightness", Gamma(2, 2).expand([k, d])) + units.blur[own]
    typical = sample("typical", Normal(0, 4).expand([n_counts + len(design.codes)]))
    variety = sample("variety", LogNormal(0, 1))
    rates, odds = jnp.split(
        jnp.exp(typical + variety * sample("own", Normal().expand([k, len(typical)]))), [n_counts], 1
    )
    classes = Classes(weights, centres, variances, rates, odds / design.totals(odds))
    deterministic("means", units.centre[own] + units.scale[own] * centres)
    deterministic("variances", units.scale[own] ** 2 * variances)
    deterministic("rates", rates)
    deterministic("chances", classes.chances)
    sample("x", ClassMixture(classes, design, X.shape[1]), obs=X)


def start(
    X: np.ndarray,
    random: np.random.Generator,
    units: Units,
    families: tuple,
    levels: tuple,
    n_sticks: int,
    concentration: Any,
) -> dict[str, Any]:
    """At k-means clusters of the measurements, the counts' logarithms and the categories' indicators."""
    _, measurements, _, _, counts, hits = Design.of(families, levels).features(X)
    # A needless class empties slowly, so about half of the starts have fewer.
    used = min(round(2 * n_sticks ** random.uniform(0.3, 1.3)), n_sticks)
    links = kmeans_links(np.hstack([measurements, np.log1p(counts), hits]), used, random)
    values, shares = start_sticks(np.pad(links, ((0, 0), (0, n_sticks - used))), concentration)
    discrete = np.hstack([counts, hits])
    whole = discrete.mean(0) + 0.5 / len(X)
    values |= {"centres": shares @ measurements, "widths": 0.5, "tightness": 1, "typical": np.log(whole), "variety": 1}
    return values | {"own": np.log(0.8 * shares @ discrete / whole + 0.2)}


class DPClasses(NumPyroDensity):
    """Averages `n_draws` draws from each of `n_starts` mean-field posteriors. Missing values are marginalised.

    Parameters
    ----------
    family : str or dict, default="auto"
        As for `SoftN`. Ordinal columns are taken as categorical.
    n_sticks : int, default=20
        The most classes.
    concentration : float or "learned", default="learned"
    n_starts, n_steps, n_draws : int, default=8, 1000 and 100
    random_state : int, optional

    Examples
    --------
    >>> X = [["a", 0], ["a", 1], ["b", 1], ["c", 0]]
    >>> DPClasses(n_sticks=2, n_starts=1, n_steps=20).fit(X).posterior_["chances"].shape
    (1, 100, 2, 5)
    """

    _is_checked = _takes_gaps = True

    def __init__(
        self,
        family: str | Mapping = "auto",
        n_sticks: int = 20,
        concentration: float | str = LEARNED,
        n_starts: int = 8,
        n_steps: int = 1000,
        n_draws: int = 100,
        random_state: int | None = None,
    ) -> None:
        effort: dict[str, Any] = {"n_starts": n_starts, "n_steps": n_steps, "n_draws": n_draws}
        super().__init__(latent_classes, keep="all", start=start, family=family, random_state=random_state, **effort)
        self.n_sticks = n_sticks
        self.concentration = concentration

    def _arguments(self) -> dict[str, Any]:
        check_sticks(self.n_sticks, self.concentration)
        return {"n_sticks": self.n_sticks, "concentration": self.concentration}
