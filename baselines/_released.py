"""Opening the oldest pickled Dirichlet processes, whose draws are coefficients of a row's moments."""

from typing import Any

import numpy as np
import numpyro
from numpyro.distributions import Normal

from mdlbench.baselines._stick_breaking import GaussianMixture


def _stored_mixture(X: Any, shapes: dict[str, tuple]) -> None:
    """Its priors are never used: the draws are given."""
    parts = {name: numpyro.sample(name, Normal().expand(shape)) for name, shape in shapes.items()}
    numpyro.sample("x", GaussianMixture(parts["weights"], parts["centres"], parts["whiteners"]), obs=X)


def _parameters(coefficients: np.ndarray, d: int, is_full: bool) -> dict[str, np.ndarray]:
    constant, linear, quadratic = coefficients[..., 0], coefficients[..., 1 : 1 + d], coefficients[..., 1 + d :]
    if is_full:
        half = np.zeros((*constant.shape, d, d))
        half[..., *np.tril_indices(d)] = -quadratic
        whiteners = np.linalg.cholesky(half + half.mT).mT
        centres, pivots = np.linalg.solve(half + half.mT, linear[..., None])[..., 0], whiteners.diagonal(0, -2, -1)
    else:
        centres, whiteners, pivots = linear / (-2 * quadratic), *[np.sqrt(-2 * quadratic)] * 2
    log_weights = constant + (linear * centres).sum(-1) / 2 - np.log(pivots / np.sqrt(2 * np.pi)).sum(-1)
    return {"weights": np.exp(log_weights), "centres": centres, "whiteners": whiteners}


def migrated(state: dict[str, Any]) -> dict[str, Any]:
    if "layout_" not in state:
        return state
    _, d, is_full = state["layout_"]
    typical = _parameters(state["clustering_"], d, is_full)
    return {name: own for name, own in state.items() if name != "layout_"} | {
        "_draws": _parameters(state["draws_"][None], d, is_full),
        "_typical_draw": typical,
        "_call": (_stored_mixture, {"shapes": {name: own.shape for name, own in typical.items()}}),
        "_rows": np.zeros((2, d)),
        "_given": {},
    }
