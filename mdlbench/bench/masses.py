"""Which columns a fitted model gives a probability mass, which no density may be ranked against."""

from collections.abc import Mapping

import numpy as np

from mdlbench.bench.interruptions import is_interruption
from mdlbench.bench.models import Estimator
from mdlbench.datasets.sample import Rows, Sample
from mdlbench.families import FAMILIES, GAUSSIAN

_NUDGE = 1e-6


def _refuses_fractions(model: Estimator, rows: np.ndarray) -> bool:
    try:
        with np.errstate(all="ignore"):
            return not np.isfinite(np.asarray(model.score_samples(rows), float)).any()
    except Exception as error:
        if is_interruption(error):
            raise
        return True


def columns_with_mass(model: Estimator, train: Rows, sample: Sample) -> list[str]:
    """By the model's `families_`, or else the families that it was given, or else its scores of fractions."""
    fitted, asked = getattr(model, "families_", None), getattr(model, "family", None)
    if isinstance(fitted, Mapping) and len(fitted) == len(sample.names):
        masses = [kind != GAUSSIAN for kind in fitted.values()]
    elif sample.families:
        return sample.discrete
    elif isinstance(asked, str) and asked in FAMILIES:
        masses = [asked != GAUSSIAN] * len(sample.names)
    else:
        whole = ~(np.asarray(train) % 1 > 0).any(0)
        masses = list(whole & (whole.any() and _refuses_fractions(model, train + _NUDGE * whole)))
    return [name for name, has_mass in zip(sample.names, masses, strict=True) if has_mass]
