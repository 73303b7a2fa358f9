"""Candidate networks fitted to the folds of one table, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from mdlbench.estimators.training import Training
from mdlbench.geometry import trees
from mdlbench.geometry.gaussian import Normal
from mdlbench.network.backends import Backend
from mdlbench.network.blocks import round_up
from mdlbench.network.density import Density
from mdlbench.network.driver import batch_size, fit_networks
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.problem import Plan

# Fold fits stop early: they are averaged, and further iterations mostly sharpen what is noise.
_MAX_ITER, _TOL = 12, 2e-3
_MOST_PRIOR_DOF, _MOST_CANDIDATES_A_BATCH = 4, 12


class Candidate(NamedTuple):
    cells: int
    link: str
    strength: tuple[float, float]


class Trial(NamedTuple):
    candidate: Candidate
    fits: Density  # one for each fold
    held_out: np.ndarray  # each row's log-density under the fit that did not see it


def predictive(network: FittedNetwork, used: np.ndarray, rows: np.ndarray, pull: np.ndarray, tails: bool) -> Density:
    """First layers with allowance for the error of their estimates, from each fit's cells in use, rows and strength.

    Each weight gets half a row more. With `tails`, cells are Student t, and wider the fewer rows they hold.
    """
    density = network.density
    counts = density.weights * rows[:, None]
    weights = (counts + 0.5) * (np.arange(counts.shape[1]) < used[:, None]) / (rows + used / 2)[:, None]
    if not tails:
        return density._replace(weights=weights)
    normal, *others = density.cells
    widened = Normal(normal.mean, trees.scale(1 + 1 / (counts + 1), normal.covariance))
    # A parent's pull counts for a few rows at most: it was learned from the same rows.
    dof = counts + 2 + np.minimum(pull, _MOST_PRIOR_DOF)[:, None]
    return density._replace(weights=weights, cells=(widened, *others), dof=dof)


def room_for(cells: int) -> int:
    """Networks share a few widths, each of which is one plan."""
    return 4 if cells <= 4 else max(16, round_up(cells, 1))


@dataclass
class Folds:
    """Row i of `training` is held out in fold `i % count`, so its rows must come shuffled."""

    training: Training
    count: int
    tails: bool
    backend: Backend
    random: np.random.Generator

    def _batch(self, plan: Plan, candidates: Sequence[Candidate], seeds: np.ndarray) -> list[Trial]:
        tables, rows, folds = self.training.tables, self.training.rows, np.arange(self.count)
        widths, _, strengths = (np.repeat(each, self.count, 0) for each in zip(*candidates, strict=True))
        weights = np.tile(tables.weights * (np.arange(rows) % self.count != folds[:, None]), (len(candidates), 1))
        cells = np.column_stack([widths, widths**0])
        settings = self.training.settings(seeds.ravel(), cells, strengths, _MAX_ITER, blur=np.nan, dropout=0, tol=_TOL)
        network = fit_networks(plan, tables._replace(weights=weights), settings, self.backend)
        fits = predictive(network, widths, weights.sum(1), strengths.sum(1), self.tails)
        held = np.minimum(folds[:, None] + np.arange(0, rows, self.count), rows - 1)
        scores = fits.log_density(tables.numbers[0, np.tile(held, (len(candidates), 1))])
        held_out = scores.reshape(len(candidates), self.count, -1).mT.reshape(len(candidates), -1)[:, :rows]
        return [
            Trial(candidate, trees.for_fits(fits, folds + i * self.count), held_out[i])
            for i, candidate in enumerate(candidates)
        ]

    def run(self, candidates: Sequence[Candidate]) -> list[Trial]:
        """Fit candidates of one link and one `room_for` to every fold."""
        room, link = room_for(candidates[0].cells), candidates[0].link
        plan = Plan(self.training.schema.observer, (room, 1), link, dtype=self.training.dtype)
        step = min(max(batch_size(plan, self.training.rows) // self.count, 1), _MOST_CANDIDATES_A_BATCH)
        seeds = self.random.integers(2**62, size=(len(candidates), self.count))
        batches = [slice(first, first + step) for first in range(0, len(candidates), step)]
        return list(chain(*self.backend.each(lambda some: self._batch(plan, candidates[some], seeds[some]), batches)))
