"""Whether inference can be trusted, judged by quantities that do not depend on how components are numbered."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import gen_batches

from mdlbench.adapters.standardized import BLOCK_ROWS

MOST_R_HAT = 1.05  # above this, chains count as not mixed
WATCHED_ROWS = 16
_COMPARED_DRAWS = 64
# A bound that gains less than this over a tenth of the steps, in nats a row, has levelled off.
_LEVEL, _TOO_NOISY_TO_TELL = 0.01, 1.0


def watched(scores: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """The training log-likelihood and some rows' own, as `(chains, draws, quantities)`.

    The total alone would miss chains that sit in different modes of equal height.
    """
    total = sum(scores(rows[block]).sum(2) for block in gen_batches(len(rows), BLOCK_ROWS))
    return np.dstack([total, scores(rows[np.linspace(0, len(rows) - 1, WATCHED_ROWS, dtype=int)])])


def of_chains(watched: np.ndarray, diverged: np.ndarray | None = None) -> dict[str, float]:
    """The worst over the watched quantities."""
    from numpyro.diagnostics import effective_sample_size, split_gelman_rubin  # a report needs no JAX

    with np.errstate(all="ignore"):
        r_hat, ess = split_gelman_rubin(watched), effective_sample_size(watched)
    # A chain that never moved has no variance, and chains far apart can give a negative size.
    r_hat = np.nan_to_num(np.fmax.reduce(r_hat), nan=np.inf, posinf=np.inf)
    found = {"r_hat": float(r_hat), "ess": float(np.fmin.reduce(np.abs(ess)))}
    return found if diverged is None else found | {"divergences": float(diverged.sum())}


def is_unmixed(diagnostics: Any) -> Any:
    """Whether chains disagree, or diverged and so missed a part of the posterior. Also for a table of diagnostics."""
    return (diagnostics.get("r_hat", 0) > MOST_R_HAT) | (diagnostics.get("divergences", 0) > 0)


def warn_if_unmixed(diagnostics: dict[str, float]) -> None:
    if is_unmixed(diagnostics):
        signs = f"r_hat {diagnostics['r_hat']:.2f}"
        if "divergences" in diagnostics:
            signs += f", {diagnostics['divergences']:.0f} divergences"
        message = f"The chains did not mix ({signs}): the score is a density, but not the posterior's."
        warnings.warn(message, ConvergenceWarning, stacklevel=5)


def spaced_places(n_draws: int) -> np.ndarray:
    """The draws whose partitions are compared. They are compared pair by pair, so they are few."""
    return np.unique(np.linspace(0, n_draws - 1, _COMPARED_DRAWS, dtype=int))


def most_typical(partitions: np.ndarray) -> int:
    """Which of `(draws, rows)` labels agrees best with the others on which rows go together. The likeliest overfits."""
    places = spaced_places(len(partitions))
    compared = partitions[places, :: math.ceil(partitions.shape[1] / BLOCK_ROWS)]
    together = compared[:, None] == compared[..., None]
    cost = 1 - 2 * together.mean(0)
    return int(places[np.argmin([cost[own].sum() for own in together])])


def final_losses(losses: np.ndarray) -> np.ndarray:
    """For `(starts, steps)` losses. One step's is a one-draw estimate, too noisy to rank the starts by."""
    return losses[:, losses.shape[1] * 9 // 10 :].mean(1)


def levelled_off(losses: np.ndarray, n_rows: int) -> bool:
    """Whether the last tenth of the steps gained nothing on the tenth before, beyond noise, over all the starts."""
    tenth = losses.shape[1] // 10
    if tenth < 2:
        return False
    gains = losses[:, -2 * tenth : -tenth] - losses[:, -tenth:]
    noise = 3 * gains.std() / np.sqrt(gains.size)
    return bool(gains.mean() - noise <= _LEVEL * n_rows and noise <= _TOO_NOISY_TO_TELL * n_rows)
