"""How near a method's draws are to the reference, and what ArviZ's diagnostics say of them without one."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import softmax

from mdlbench.errors import InputError
from mdlbench.inference.posterior import Draws, Posterior, at_many

MOST_LOO_OBSERVATIONS = 10_000  # ArviZ fits a tail for each
_MOST_LOO_DRAWS = 4000
_EXACT = 1e-6  # log-ratios with less spread than this are rounding, and have no tail to fit


def chain_diagnostics(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rank-normalised R-hat and the bulk effective sample size of each scalar of `(chains, draws, scalars)`."""
    chains, draws, _ = values.shape
    # ArviZ has no R-hat for a lone chain, so it is given that chain's halves.
    compared = values if chains > 1 else values[:, draws % 2 :].reshape(2, draws // 2, -1)
    with np.errstate(all="ignore"):
        r_hats = array_stats.rhat(compared, chain_axis=0, draw_axis=1)
        sizes = array_stats.ess(values, chain_axis=0, draw_axis=1)
    is_stuck = np.ptp(values, axis=1).max(0) == 0
    return np.where(is_stuck | np.isnan(r_hats), np.inf, r_hats), np.where(is_stuck, 1, np.nan_to_num(sizes))


class Judge:
    """Scores draws of one posterior. Its `reference` has a row for each `scalar`, with its `mean` and `sd`."""

    def __init__(self, posterior: Posterior, reference: pd.DataFrame) -> None:
        self.posterior, self.reference = posterior, reference
        sites = [site for site in posterior.shapes if reference["scalar"].isin(posterior.scalar_names(site)).any()]
        names = pd.Index(posterior.scalar_names(*sites))
        self._places = names.get_indexer(reference["scalar"])
        self._scalars = posterior.scalars(sites)
        self._log_densities = at_many(posterior.log_density)
        self._log_likelihoods = at_many(posterior.log_likelihoods)

    def _values(self, draws: Draws) -> np.ndarray:
        positions = np.asarray(draws.positions, float)
        if positions.ndim not in (2, 3) or positions.shape[-1] != self.posterior.size or positions.shape[-2] < 4:
            expected = f"(chains, draws, {self.posterior.size}) or (draws, {self.posterior.size}), with 4 draws or more"
            raise InputError(f"The method gave positions of shape {positions.shape}, and not {expected}.")
        return self._scalars(positions)[..., self._places]

    def errors(self, draws: Draws) -> pd.DataFrame:
        """For each scalar: its mean's error in reference standard deviations, and the log-ratio of its spread."""
        values = self._values(draws).reshape(-1, len(self.reference))
        with np.errstate(all="ignore"):
            means = (values.mean(0) - self.reference["mean"]) / self.reference["sd"]
            sds = np.log(values.std(0, ddof=1) / self.reference["sd"])
        return pd.DataFrame({"mean_error": means, "sd_error": sds}).set_axis(self.reference["scalar"])

    def diagnostics(self, draws: Draws) -> dict[str, float]:
        """Those that apply to such draws. `ess` counts effective draws of the posterior, not of an approximation."""
        positions = np.asarray(draws.positions, float)
        found: dict[str, float] = {}
        if positions.ndim == 3:
            r_hats, sizes = chain_diagnostics(self._values(draws))
            found |= {"r_hat": r_hats.max(), "ess": sizes.min()}
        if draws.diverged is not None:
            found["divergences"] = np.sum(draws.diverged)
        if draws.log_densities is not None:
            log_ratios = self._log_densities(positions).ravel() - np.ravel(draws.log_densities)
            found |= _of_importance_ratios(np.nan_to_num(log_ratios, nan=-np.inf, neginf=-np.inf))
        if 0 < self.posterior.n_observations <= MOST_LOO_OBSERVATIONS:
            found |= self._leave_one_out(
                positions.reshape(-1, positions.shape[-1]), found.get("ess") if positions.ndim == 3 else None
            )
        return {name: float(value) for name, value in found.items()}

    def _leave_one_out(self, positions: np.ndarray, ess: float | None) -> dict[str, float]:
        """PSIS-LOO. The draws are independent unless they have an effective sample size."""
        kept = positions[:: math.ceil(len(positions) / _MOST_LOO_DRAWS)]
        terms = self._log_likelihoods(kept)
        terms = terms[:, terms.any(0)]  # a masked observation has a log-likelihood of 0
        if not terms.size:
            return {}
        if not _has_tail(-terms):
            return {"loo_pareto_k": np.inf}
        varies = np.ptp(terms, axis=0) > _EXACT
        pointwise, worst_k = terms.mean(0), 0
        if varies.any():
            efficiency = 1.0 if ess is None else float(np.clip(ess / len(kept), 0.01, 1))
            try:
                with np.errstate(all="ignore"):
                    pointwise[varies], ks, _ = array_stats.loo(terms[None, :, varies], 0, 1, efficiency)
            except ValueError:  # too few draws, or a stuck chain's fill the tail
                return {"loo_pareto_k": np.inf}
            worst_k = ks.max()
        standard_error = np.sqrt(len(pointwise) * pointwise.var())
        return {"elpd_loo": pointwise.sum(), "elpd_loo_se": standard_error, "loo_pareto_k": worst_k}


def _has_tail(log_ratios: np.ndarray) -> bool:
    """Whether the largest tenth of the ratios, along the first axis, can be told from 0 beside the very largest.

    ArviZ fits its Pareto distribution to those, and would take a tail of zeros for a light one.
    """
    with np.errstate(invalid="ignore"):
        spans = log_ratios.max(0) - np.quantile(log_ratios, 0.9, axis=0, method="lower")
    return bool(np.all(spans < -np.log(np.finfo(float).tiny)))


def _of_importance_ratios(log_ratios: np.ndarray) -> dict[str, float]:
    """Pareto k̂ (Yao and others, 2018), and the effective size of the draws once they are weighted to the posterior."""
    if not np.isfinite(log_ratios.max()):
        return {"pareto_k": np.inf, "ess": 0}
    weights = softmax(log_ratios)
    k = 0 if np.ptp(log_ratios) < _EXACT else np.inf
    if k and _has_tail(log_ratios):
        with np.errstate(all="ignore"), suppress(ValueError):  # too few draws
            k = array_stats.pareto_khat(weights[None], r_eff=1, tail="right")
    return {"pareto_k": k, "ess": 1 / np.square(weights).sum()}
