"""Learning a network and its columns' warps by turns."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mdlbench.data.data import Data
from mdlbench.data.warps import learn_warps
from mdlbench.families.base.warp import Warp
from mdlbench.model.model import Model

_ROUNDS = 3


def weighted_log_likelihood(model: Model, data: Data) -> float:
    """Of rows that are not warped, under a lone model that may be."""
    return float(model.mixture.log_density(model.schema.warp(data.numbers))[0] @ data.row_weights)


def fit_with_warps(fit_to: Callable[[Data], Model], data: Data) -> Model:
    """Return the fit of least BIC. One has no warps, since a warp can spoil a linear relation between columns."""
    lows = np.fmin.reduce(data.numbers[0]).tolist()
    highs = np.fmax.reduce(data.numbers[0]).tolist()

    def warps_for(model: Model | None) -> dict[int, Warp]:
        """Those that suit the model's cells, or else one cell."""
        warps = learn_warps(data, model and partial(_responsibilities, model))
        return {place: warp._replace(low=lows[place], high=highs[place]) for place, warp in warps.items()}

    models = [fit_to(data)]
    warps = warps_for(None)
    for _ in range(_ROUNDS):
        warps = warps or warps_for(models[-1])
        if any(warps == model.schema.warps for model in models):
            break
        models.append(fit_to(data.warped(warps)))
        warps = warps_for(models[-1])
    log_rows = np.log(data.weights.sum())
    return min(models, key=lambda model: model.parameters * log_rows - 2 * weighted_log_likelihood(model, data))


def _responsibilities(model: Model, unwarped: np.ndarray) -> np.ndarray:
    return model.mixture.responsibilities(model.schema.warp(unwarped)[None])[0]
