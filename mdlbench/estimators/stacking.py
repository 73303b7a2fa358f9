"""Blending densities by their held-out likelihood."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mdlbench.arrays import trees
from mdlbench.estimators.candidates import Trial
from mdlbench.estimators.views import View, Views

_STEPS, _SMALLEST_SHARE = 30, 0.004  # stopped early, so that the blend stays spread out


class Blend(NamedTuple):
    trials: list[Trial]
    weights: np.ndarray  # of their held-out rows
    shares: np.ndarray
    members: list[View]


def stacking_shares(log_densities: np.ndarray, weights: np.ndarray, steps: int, smallest: float) -> np.ndarray:
    """EM steps towards the likeliest blend of `(members, rows)` log-densities. Smaller shares are dropped."""
    densities, shares = softmax(log_densities, 0), np.full(len(log_densities), 1 / len(log_densities))
    for _ in range(steps):
        shares *= densities @ (weights / (shares @ densities)) / weights.sum()
    shares[shares < min(smallest, shares.max())] = 0
    return shares / shares.sum()


def blend(trials: Sequence[Trial], weights: np.ndarray, steps: int = _STEPS) -> np.ndarray:
    """Each trial's share, for held-out rows of these weights."""
    return stacking_shares(np.array([trial.held_out for trial in trials]), weights, steps, _SMALLEST_SHARE)


def of_folds(trials: list[Trial], steps: int = _STEPS) -> Blend:
    """The blend whose members are the trials' own fits."""
    (weights,) = trials[0].setup.training.tables.weights
    shares = blend(trials, weights, steps)
    return Blend(
        trials, weights, shares, [trial.view(share) for trial, share in zip(trials, shares, strict=True) if share]
    )


def _joined(views: list[View]) -> View:
    weights, cells, dof, firsts = trees.join([(*view.density[2:], view.firsts) for view in views], 1)
    return View(views[0].schema, views[0].density._replace(weights=weights, cells=cells, dof=dof), firsts)


def merged(members: Iterable[View]) -> Views:
    """One view of all the cells that see the table alike."""
    alike: dict[tuple, list[View]] = {}
    for view in members:
        key = view.schema, np.array(view.density.scaling).tobytes()
        alike.setdefault(key, []).append(view)
    return tuple(map(_joined, alike.values()))
