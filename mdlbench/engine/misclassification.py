"""How often a model assigns the rows of one group to another, and how sure that is.

Where groups overlap, their boundary is far less sure than any fit that starts on it suggests. So a *plain* mixture, of
one cell for each group, is fitted at length, and again to resamples.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import shares
from mdlbench.data.data import Data
from mdlbench.engine.bootstrap import Resampling, matched_groups
from mdlbench.engine.fit import fit
from mdlbench.engine.spec import Spec, Starts
from mdlbench.model.model import Model

_AT_LENGTH = Spec((1, 1), "conjugate", None, max_iter=100, tol=1e-6, backend="numpy", keeps_history=False)
_RESAMPLES = 40


class Doubts(NamedTuple):
    """About the `(groups, assigned groups)` matrix of the share of each group that the model assigns to each."""

    correction: np.ndarray  # to add to the matrix that the model's own responsibilities give
    errors: np.ndarray  # (refits, groups, assigned groups) draws of the error that is left


def _bic(model: Model, rows: Data) -> float:
    likelihood = model.mixture.log_density_of_numbers(rows.numbers)[0] @ rows.row_weights
    return model.parameters * np.log(rows.weights.sum()) - 2 * likelihood


def misclassification_doubts(own: Resampling) -> Doubts:
    """The plain mixture corrects the matrix only if it has the better BIC, which it has not for curved groups."""
    sample, memberships = own.sample, own.memberships(own.sample)
    count = len(memberships)
    assigned, none = np.eye(count)[memberships.argmax(0)], np.zeros((count, count))
    spec = replace(_AT_LENGTH, layers=(count, 1), tails=own.spec.tails)
    model = fit(spec, sample, Starts.lone(0, (memberships / sample.row_weights).T, soften=False))
    if not model.outcome.sound[0]:
        return Doubts(none, none[None])

    plain, correction = own._replace(model=model, spec=spec, groups=np.eye(count)), none
    if _bic(model, sample) < _bic(own.model, sample):
        of_plain = plain.memberships(sample)
        order = matched_groups(of_plain, memberships)
        correction = shares(of_plain[order] @ assigned) - shares(memberships @ assigned)
        plain = plain._replace(groups=np.eye(count)[:, order], data=sample)  # which has only the sample's precision
    return Doubts(correction, plain.errors(lambda of_refits: shares(of_refits @ assigned), _RESAMPLES))
