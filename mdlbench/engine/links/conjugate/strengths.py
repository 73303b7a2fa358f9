"""Learning the strengths of conjugate links: each iteration takes a Newton step on their logarithms."""

from typing import NamedTuple

import numpy as np

from mdlbench.arrays import Array, namespace

_SPACING = 0.5
FACTORS = np.exp([-_SPACING, 0, _SPACING])  # the marginal likelihood is found at these multiples of a strength
_LONGEST_STEP = 1.0
_PRIOR_VARIANCE = 3.0**2  # of a strength's logarithm, about that of the usual one


class Step(NamedTuple):
    strength: Array  # (fits, blocks)
    price: Array  # (fits,) the nats that it takes to state the strengths, by Laplace's approximation


def step_strengths(strength: Array, usual: Array, log_marginals: Array) -> Step:
    """`log_marginals` is `(fits, 3, blocks)`, at the `FACTORS`."""
    xp = namespace(strength)
    lower, middle, upper = (log_marginals[:, i] for i in range(len(FACTORS)))
    departure = xp.log(strength / usual)
    slope = (upper - lower) / (2 * _SPACING) - departure / _PRIOR_VARIANCE
    curvature = xp.maximum(2 * middle - lower - upper, 0) / _SPACING**2 + 1 / _PRIOR_VARIANCE
    # A long step is shortened smoothly, which also keeps it from swinging to and fro on a plateau.
    step = slope / (curvature + xp.abs(slope) / _LONGEST_STEP)
    price = (xp.log(curvature * _PRIOR_VARIANCE) + departure**2 / _PRIOR_VARIANCE) / 2
    return Step(strength * xp.exp(step), price.sum(-1))
