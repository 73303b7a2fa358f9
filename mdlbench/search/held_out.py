"""Scoring candidates by the log-likelihood of rows that their fits did not see: in folds, or in a validation set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mdlbench.arrays import trees
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit_batch_size
from mdlbench.engine.spec import Spec
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model
from mdlbench.search.search import Candidate, FitBatch, Trial, View

_MOST_CANDIDATES_A_BATCH = 12


def predictive_mixture(model: Model, specs: Sequence[Spec], total_weight: np.ndarray, widens_cells: bool) -> Mixture:
    """Return layer 1 with allowance for the error of its estimates, given each fit's spec and its rows' weight.

    Each weight gets half a row more. With `widens_cells`, each family also widens its cells; see `Family.predictive`.
    """
    mixture = model.mixture
    cells = np.array([spec.layers[0] for spec in specs])
    counts = mixture.weights * total_weight[:, None]
    is_used = np.arange(mixture.width) < cells[:, None]
    mixture = mixture._replace(weights=(counts + 0.5) * is_used / (total_weight + cells / 2)[:, None])
    if not widens_cells:
        return mixture
    prior_rows = np.array([sum(spec.strength) for spec in specs])
    return mixture._replace(cells=model.schema.family.predictive(mixture.cells, counts, prior_rows))


@dataclass(frozen=True, eq=False)
class HeldOutTrial(Trial):
    """Its score is the weighted mean of `row_scores`."""

    fits: Mixture  # one for each fold. Their mean is the candidate's density
    row_scores: np.ndarray  # the held-out rows' log-densities, each under the fit that did not see it
    row_weights: np.ndarray

    def as_mixture(self, share: float) -> Mixture:
        """Join the fits into one mixture, whose weights sum to `share`."""
        fits = self.fits
        is_used = fits.weights > 0
        fit_of_cell, _ = np.nonzero(is_used)
        weights, cells = trees.take((fits.weights * share / len(fits.weights), fits.cells), is_used)
        is_first_of_fit = np.diff(fit_of_cell, prepend=-1) > 0
        return Mixture(fits.schema, fits.scaling, *trees.take((weights, cells, is_first_of_fit), None))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The i-th of the `scored` rows is held out in fold `i % folds`."""

    fitted: np.ndarray | slice  # the rows that any fit sees
    counted: np.ndarray  # (folds, fitted rows or 1): which of those count in each fold's fit
    scored: np.ndarray
    widens_cells: bool  # as in `predictive_mixture`

    @classmethod
    def in_folds(cls, rows: int, folds: int, widens_cells: bool) -> "HeldOut":
        """Cross-validation. The rows must come shuffled."""
        counted = np.arange(rows) % folds != np.arange(folds)[:, None]
        return cls(np.s_[:], counted, np.arange(rows), widens_cells)

    @classmethod
    def in_one_split(cls, fitted: np.ndarray | slice, scored: np.ndarray, widens_cells: bool) -> "HeldOut":
        return cls(fitted, np.ones((1, 1), bool), scored, widens_cells)

    @property
    def fits_each(self) -> int:
        return len(self.counted)

    def most_in_batch(self, candidate: Candidate) -> int:
        if self.fits_each == 1:  # one split is for a long table, where each fit is work enough for a thread
            return 1
        data = candidate.view.data
        fits = fit_batch_size(candidate.spec, data.schema, data.rows, shares_rows=not np.isnan(data.numbers).any())
        return min(max(fits // self.fits_each, 1), _MOST_CANDIDATES_A_BATCH)

    def rows_to_fit(self, view: View, candidates: int) -> Data:
        data = view.data.take(self.fitted)
        return data.reweighted(data.weights * np.tile(self.counted, (candidates, 1)))

    def judge(self, batch: FitBatch, model: Model) -> list[HeldOutTrial]:
        folds, data = self.fits_each, batch.candidates[0].view.data
        fits = predictive_mixture(model, batch.specs, batch.data.weights.sum(1), self.widens_cells)
        row_scores = self._row_scores(fits, data, len(batch.candidates))
        weights = data.row_weights[self.scored]
        return [
            HeldOutTrial(
                candidate,
                score=np.average(row_scores[i], weights=weights),
                fits=trees.for_fits(fits, np.arange(i * folds, (i + 1) * folds)),
                row_scores=row_scores[i],
                row_weights=weights,
            )
            for i, candidate in enumerate(batch.candidates)
        ]

    def _row_scores(self, fits: Mixture, data: Data, candidates: int) -> np.ndarray:
        """`(candidates, scored rows)`, in the data's units."""
        folds, numbers = self.fits_each, data.numbers[0, self.scored]
        # A fold that is a row short repeats the last row, whose second score is then cut off.
        by_fold = np.minimum(np.arange(folds)[:, None] + np.arange(0, len(numbers), folds), len(numbers) - 1)
        scores = fits.log_density_of_numbers(numbers[np.tile(by_fold, (candidates, 1))])
        scores = scores.reshape(candidates, folds, -1).mT.reshape(candidates, -1)[:, : len(numbers)]
        # The warps also saw the held-out rows. As in Akaike's criterion, each pays a nat, shared by all rows.
        return scores + data.schema.log_jacobian(numbers) - len(data.schema.warps) / data.rows
