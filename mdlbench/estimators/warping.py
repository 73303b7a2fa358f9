"""Learning a network and its columns' warps by turns."""

from collections.abc import Callable

import numpy as np

from mdlbench.estimators.model import Model
from mdlbench.estimators.training import Training
from mdlbench.tables.warps import Warp, learn_warps

_ROUNDS, _MOST_ROWS = 3, 8192


def warps_for(training: Training, model: Model | None = None) -> dict[int, Warp]:
    """Those that suit the model's cells, or else one cell."""
    numbers, (weights,) = training.some(np.s_[:: training.rows // _MOST_ROWS + 1]).tables[:2]
    links = 1 if model is None else model.network.density.ask("posterior", model.schema.warped(numbers))[0]
    return learn_warps(numbers[0, :, : training.schema.continuous], links * weights[:, None])


def with_best_warps(training: Training, fit: Callable[[Training], Model], standardize: bool) -> tuple[Training, Model]:
    """The fit of least BIC. One of them has no warps, since a warp can spoil a linear relation between columns."""
    lows, highs = (extreme.reduce(training.tables.numbers[0]).tolist() for extreme in (np.fmin, np.fmax))

    def learned(model: Model | None = None) -> dict[int, Warp]:
        return {i: warp._replace(low=lows[i], high=highs[i]) for i, warp in warps_for(training, model).items()}

    fits, warps = [(training, fit(training))], learned()
    for _ in range(_ROUNDS):
        warps = warps or learned(fits[-1][1])
        if any(warps == model.schema.warps for _, model in fits):
            break
        warped = training.warped(warps, standardize)
        fits.append((warped, fit(warped)))
        warps = learned(fits[-1][1])

    def bic(pair: tuple[Training, Model]) -> float:
        numbers, (weights,) = pair[0].tables[:2]
        return pair[1].parameters * np.log(weights.sum()) - 2 * pair[1].log_likelihoods(numbers) @ weights

    return min(fits, key=bic)
