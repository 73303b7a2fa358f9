"""How often a model assigns the rows of one group to another, and how sure that is.

Where groups overlap, their boundary is far less sure than any fit that starts on it suggests. So their plain mixture is
fitted, and again to resamples.
"""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import shares
from mdlbench.engine.bootstrap import Resampling, matched_groups
from mdlbench.engine.plain import fit_plain, has_better_bic, plain_spec

_RESAMPLES = 40


class Doubts(NamedTuple):
    """About the `(groups, assigned groups)` matrix of the share of each group that the model assigns to each."""

    correction: np.ndarray  # to add to the matrix that the model's own responsibilities give
    errors: np.ndarray  # (refits, groups, assigned groups) draws of the error that is left


def misclassification_doubts(own: Resampling) -> Doubts:
    """The plain mixture corrects the matrix only if it has the better BIC, which it has not for curved groups."""
    sample, memberships = own.sample, own.memberships(own.sample)
    count = len(memberships)
    assigned, none = np.eye(count)[memberships.argmax(0)], np.zeros((count, count))
    spec = plain_spec(count, own.spec.tails)
    model = fit_plain(spec, sample, (memberships / sample.row_weights).T)
    if model is None:
        return Doubts(none, none[None])

    plain, correction = own._replace(model=model, spec=spec, groups=np.eye(count)), none
    if has_better_bic(model, own.model, sample):
        of_plain = plain.memberships(sample)
        order = matched_groups(of_plain, memberships)
        correction = shares(of_plain[order] @ assigned) - shares(memberships @ assigned)
        plain = plain._replace(groups=np.eye(count)[:, order], data=sample)  # which has only the sample's precision
    return Doubts(correction, plain.joint_errors(lambda of_refits: shares(of_refits @ assigned), _RESAMPLES))
