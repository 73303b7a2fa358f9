"""What AutoN tries: a candidate network in a setup, fitted with allowance for the error of its estimates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mdlbench.arrays import round_up, trees
from mdlbench.arrays.protocol import Backend
from mdlbench.estimators.training import Training
from mdlbench.estimators.views import View
from mdlbench.network.density import Density
from mdlbench.network.driver import fit_networks
from mdlbench.network.fitted import FittedNetwork
from mdlbench.network.problem import Plan

# Fits stop early: they are averaged, and further iterations mostly sharpen what is noise.
_MAX_ITER, _TOL = 12, 2e-3
_MOST_PRIOR_DOF, MOST_CAREFUL_CELLS = 4, 16


class Candidate(NamedTuple):
    cells: int
    link: str
    strength: tuple[float, float]


def room_for(cells: int) -> int:
    """Networks share a few widths, each of which is one plan."""
    return 4 if cells <= 4 else max(16, round_up(cells, 1))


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
    # A parent's pull counts for a few rows at most: it was learned from the same rows.
    dof = counts + 2 + np.minimum(pull, _MOST_PRIOR_DOF)[:, None]
    if density.dof is not None:  # 1 / dof measures the spread of a hidden precision, and here there are two
        dof = np.maximum(1 / (1 / dof + 1 / density.dof), 2)
    return density._replace(weights=weights, cells=(normal.widened(1 + 1 / (counts + 1)), *others), dof=dof)


class Setup(NamedTuple):
    """The rows as one view sees them, and how its cells are fitted."""

    training: Training
    tails: bool  # as in `predictive`
    blur: float  # NaN for "auto"
    fits_tails: bool = False
    blur_shares: np.ndarray | None = None  # for each column; see `Settings`
    max_iter: int = _MAX_ITER
    starts_white: bool = False

    def some(self, rows: np.ndarray) -> "Setup":
        return self._replace(training=self.training.some(rows))

    def plan(self, candidate: Candidate) -> Plan:
        room, observer = room_for(candidate.cells), self.training.schema.observer
        rough = room > MOST_CAREFUL_CELLS
        return Plan(
            observer,
            (room, 1),
            candidate.link,
            tails=self.fits_tails,
            starts_roughly=rough,
            starts_white=self.starts_white,
            dtype=self.training.dtype,
        )

    def fit(
        self, candidates: Sequence[Candidate], seeds: np.ndarray, backend: Backend, counted: np.ndarray | float = 1.0
    ) -> Density:
        """A fit for each of the candidates, which share a plan, to the rows that are `counted` for it."""
        training, (widths, _, strengths) = self.training, map(np.array, zip(*candidates, strict=True))
        cells, weights = np.column_stack([widths, widths**0]), training.tables.weights * counted
        settings = training.settings(seeds, cells, strengths, self.max_iter, blur=self.blur, dropout=0, tol=_TOL)
        if self.blur_shares is not None:
            settings = settings._replace(blur_shares=np.tile(self.blur_shares.astype(training.dtype), (len(seeds), 1)))
        network = fit_networks(self.plan(candidates[0]), training.tables._replace(weights=weights), settings, backend)
        return predictive(network, widths, weights.sum(1), strengths.sum(1), self.tails)


class Trial(NamedTuple):
    candidate: Candidate
    setup: Setup
    fits: Density  # whose mean is the candidate's density
    held_out: np.ndarray  # some rows' log-densities in the data's units, each under a fit that did not see it

    def view(self, share: float) -> View:
        fits = self.fits
        used = trees.take((fits.weights * share / len(fits.weights), fits.cells, fits.dof), fits.weights > 0)
        firsts = np.diff(np.nonzero(fits.weights)[0], prepend=-1)[None] > 0
        return View(self.setup.training.schema, Density(fits.observer, fits.scaling, *trees.take(used, None)), firsts)
