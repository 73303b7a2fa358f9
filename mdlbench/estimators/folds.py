"""Candidate networks fitted to the folds of one table, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
from tqdm import tqdm

from mdlbench.arrays import trees
from mdlbench.arrays.protocol import Backend
from mdlbench.estimators.candidates import Candidate, Setup, Trial
from mdlbench.network.driver import batch_size

FOLDS = 5
_MOST_CANDIDATES_A_BATCH = 12


@dataclass
class Folds:
    """Row i of a setup is held out in fold `i % count`, so its rows must come shuffled."""

    count: int
    backend: Backend
    random: np.random.Generator
    progress: tqdm

    def _batch(self, setup: Setup, candidates: Sequence[Candidate], seeds: np.ndarray) -> list[Trial]:
        (schema, tables), rows, folds = setup.training[:2], setup.training.rows, np.arange(self.count)
        counted = np.tile(np.arange(rows) % self.count != folds[:, None], (len(candidates), 1))
        fits = setup.fit([each for each in candidates for _ in folds], seeds.ravel(), self.backend, counted)
        held = np.minimum(folds[:, None] + np.arange(0, rows, self.count), rows - 1)
        scores = fits.log_density(tables.numbers[0, np.tile(held, (len(candidates), 1))])
        held_out = scores.reshape(len(candidates), self.count, -1).mT.reshape(len(candidates), -1)[:, :rows]
        # The warps saw every fold, which flatters them by about a nat each in all, as in Akaike's criterion.
        held_out = held_out + schema.log_jacobian(tables.numbers[0]) - len(schema.warps) / rows
        return [
            Trial(candidate, setup, trees.for_fits(fits, folds + i * self.count), held_out[i])
            for i, candidate in enumerate(candidates)
        ]

    def _one_link(self, setup: Setup, candidates: Sequence[Candidate]) -> list[Trial]:
        is_complete = not np.isnan(setup.training.tables.numbers).any()
        fits = batch_size(setup.plan(candidates[0]), setup.training.rows, shares_rows=is_complete)
        step = min(max(fits // self.count, 1), _MOST_CANDIDATES_A_BATCH)
        seeds = self.random.integers(2**62, size=(len(candidates), self.count))
        batches = [slice(first, first + step) for first in range(0, len(candidates), step)]
        return list(chain(*self.backend.each(lambda some: self._batch(setup, candidates[some], seeds[some]), batches)))

    def run(self, setup: Setup, candidates: Sequence[Candidate]) -> list[Trial]:
        """Fit candidates of one `room_for` to every fold. Those that break down are left out."""
        links = groupby(sorted(candidates, key=lambda each: each.link), lambda each: each.link)
        trials = [trial for _, same in links for trial in self._one_link(setup, list(same))]
        self.progress.update(len(trials))
        return [trial for trial in trials if np.isfinite(trial.held_out).all()]
