"""Scoring candidates by the log-likelihood of rows that their fits did not see: in folds, or in a validation set."""

from dataclasses import dataclass, field, replace

import numpy as np

from mdlbench.arrays import shares, trees
from mdlbench.data.copies import merged_copies
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit_batch_size
from mdlbench.model.mixture import Mixture
from mdlbench.model.model import Model
from mdlbench.search.description_length import description_lengths
from mdlbench.search.search import Candidate, FitBatch, Trial, View

_MOST_CANDIDATES_A_BATCH = 16


@dataclass(frozen=True, eq=False)
class HeldOutTrial(Trial):
    """Its score is the weighted mean of `row_scores`."""

    fits: Mixture  # one for each fold. The last saw all the fitted rows
    row_scores: np.ndarray  # the held-out rows' log-densities, each under the fit that did not see it
    row_weights: np.ndarray
    lengths: np.ndarray  # each fit's description length of the rows that it saw
    strengths: tuple[np.ndarray, ...]  # of the last fit, as in `Candidate`

    def guiding(self, candidate: Candidate) -> Candidate:
        """The candidate, starting from this trial's strengths; and in float32, if that would have done for this one."""
        own, spec = self.candidate.spec, candidate.spec
        is_alike = (own.link, len(own.layers)) == (spec.link, len(spec.layers)) and self.cells > 1
        has_same_cells = self.view.data.schema.factors == candidate.view.data.schema.factors
        if self.fits.cheapest_dtype() == "float32":
            spec = replace(spec, dtype="float32")
        return Candidate(candidate.view, spec, self.strengths if is_alike and has_same_cells else ())

    def as_mixture(self, share: float) -> Mixture:
        """Join the fits into one mixture, whose weights sum to `share`. The last fit counts as much as the others."""
        fits = self.fits
        is_used = fits.weights > 0
        fit_shares = shares(np.append(np.ones(len(is_used) - 1), max(len(is_used) - 1, 1)))
        fit_of_cell, _ = np.nonzero(is_used)
        weights, cells = trees.take((fits.weights * share * fit_shares[:, None], fits.cells), is_used)
        is_first_of_fit = np.diff(fit_of_cell, prepend=-1) > 0
        return Mixture(fits.schema, fits.scaling, *trees.take((weights, cells, is_first_of_fit), None))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The i-th of the `scored` rows is held out in fold `i % folds`."""

    fitted: np.ndarray | slice  # the rows that any fit sees
    counted: np.ndarray  # (fits, fitted rows or 1): which of those count in each of a candidate's fits
    scored: np.ndarray
    has_tails: bool  # whether the density's Gaussian cells may be Student t
    folds: int = 1
    measures_lengths: bool = True  # which takes one more pass over the fitted rows
    _rows: dict[View, Data] = field(default_factory=dict)

    @classmethod
    def in_folds(cls, rows: int, folds: int, has_tails: bool, tried: int | None = None) -> "HeldOut":
        """Cross-validation in the first `tried` folds, and one more fit that sees all rows. They must come shuffled."""
        tried, fold_of_row = min(tried or folds, folds), np.arange(rows) % folds
        counted = fold_of_row != np.append(np.arange(tried), -1)[:, None]
        return cls(np.s_[:], counted, np.flatnonzero(fold_of_row < tried), has_tails, tried)

    @classmethod
    def in_one_split(
        cls, fitted: np.ndarray | slice, scored: np.ndarray, has_tails: bool, measures_lengths: bool = True
    ) -> "HeldOut":
        return cls(fitted, np.ones((1, 1), bool), scored, has_tails, measures_lengths=measures_lengths)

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
        if view not in self._rows:
            data = view.data.take(self.fitted)
            self._rows[view] = merged_copies(data.reweighted(data.weights * self.counted))
        return self._rows[view].reweighted(np.tile(self._rows[view].weights, (candidates, 1)))

    def judge(self, batch: FitBatch, model: Model) -> list[HeldOutTrial]:
        fits_each, data = self.fits_each, batch.candidates[0].view.data
        fits = model.predictive.keeping_tails(self.has_tails)
        lengths = np.where(model.outcome.sound, 0, np.inf)
        if self.measures_lengths:
            lengths = description_lengths(batch, model)
        lengths = lengths.reshape(-1, fits_each)
        row_scores = self._row_scores(fits, data, len(batch.candidates))
        weights = data.row_weights[self.scored]
        return [
            HeldOutTrial(
                candidate,
                score=np.average(row_scores[i], weights=weights) if np.isfinite(lengths[i]).all() else np.nan,
                fits=trees.for_fits(fits, np.arange(i * fits_each, (i + 1) * fits_each)),
                row_scores=row_scores[i],
                row_weights=weights,
                lengths=lengths[i],
                strengths=trees.take(model.strengths, [(i + 1) * fits_each - 1]),
            )
            for i, candidate in enumerate(batch.candidates)
        ]

    def _row_scores(self, fits: Mixture, data: Data, candidates: int) -> np.ndarray:
        """`(candidates, scored rows)`, in the data's units."""
        fits = trees.for_fits(fits, np.flatnonzero(np.arange(len(fits.weights)) % self.fits_each < self.folds))
        folds, numbers = self.folds, data.numbers[0, self.scored]
        # A fold that is a row short repeats the last row, whose second score is then cut off.
        by_fold = np.minimum(np.arange(folds)[:, None] + np.arange(0, len(numbers), folds), len(numbers) - 1)
        scores = fits.log_density_of_numbers(numbers[np.tile(by_fold, (candidates, 1))])
        scores = scores.reshape(candidates, folds, -1).mT.reshape(candidates, -1)[:, : len(numbers)]
        # The warps also saw the held-out rows. As in Akaike's criterion, each pays a nat, shared by all rows.
        return scores + data.schema.log_jacobian(numbers) - len(data.schema.warps) / data.rows
