"""The *plain* mixture of some groups: one cell for each, fitted to convergence.

A group of several cells can have any shape. But if one cell would do, it is the surer, and it extrapolates better.
"""

from dataclasses import replace

import numpy as np

from mdlbench.data.data import Data
from mdlbench.engine.fit import fit
from mdlbench.engine.spec import Spec, Starts
from mdlbench.model.model import Model

_TO_CONVERGENCE = Spec((1, 1), "conjugate", None, max_iter=100, tol=1e-6, backend="numpy", keeps_history=False)


def plain_spec(groups: int, tails: bool = False) -> Spec:
    return replace(_TO_CONVERGENCE, layers=(groups, 1), tails=tails)


def fit_plain(spec: Spec, rows: Data, memberships: np.ndarray) -> Model | None:
    """From the rows' `(rows, groups)` probabilities. None if it breaks down."""
    model = fit(spec, rows, Starts.lone(0, memberships, soften=False))
    return model if model.outcome.sound[0] else None


def has_better_bic(model: Model, rival: Model, rows: Data) -> bool:
    """Both have the schema of the rows."""

    def bic(each: Model) -> float:
        likelihood = each.mixture.log_density_of_numbers(rows.numbers)[0] @ rows.row_weights
        return each.parameters * np.log(rows.weights.sum()) - 2 * likelihood

    return bic(model) < bic(rival)
