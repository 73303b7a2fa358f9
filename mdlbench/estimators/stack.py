"""AutoN's density: the candidates of several views, blended by their held-out likelihood."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from mdlbench.errors import InputError
from mdlbench.estimators import selection, setups
from mdlbench.estimators.candidates import MOST_CAREFUL_CELLS, Setup, Trial, room_for
from mdlbench.estimators.ensemble import Ensemble
from mdlbench.estimators.folds import Folds
from mdlbench.estimators.stacking import Blend, blend, of_folds
from mdlbench.estimators.training import Training
from mdlbench.tables.warps import Warp

# The folds hold at most this many rows, and fewer of a wide table.
_FOLD_ROWS, _FOLD_NUMBERS = 4096, 2**20
_SHARE_TO_GO_ON = 0.1
_ROWS_A_WHITENED_COLUMN = 8  # with fewer, whitening mostly magnifies noise
_FEWER_STEPS = 12  # of stacking, where few rows must weigh many candidates


@dataclass
class Stacker:
    folds: Folds
    links: list[str]
    parts: setups.Parts
    effort: float
    max_cells: int | None
    standardize: bool

    def plain_trials(self, plain: Setup) -> list[Trial]:
        """On shuffled rows, fewer the more each costs. Past 16, widths are tried only while the widest are needed."""
        schema, tables = plain.training[:2]
        gappy = np.isnan(tables.numbers[0]).any(1)
        cost = len(schema.columns) + 30 * schema.observer.coupled**2 * gappy.mean()
        seen = self.folds.random.permutation(len(gappy))[: int(np.clip(_FOLD_NUMBERS / cost, 256, _FOLD_ROWS))]
        seen = seen[np.argsort(gappy[seen], kind="stable")]  # so that the folds' gaps are in the same places
        plain, count = plain.some(seen), self.folds.count
        candidates, trials = selection.candidates(self.links, schema, len(seen), self.max_cells), list[Trial]()
        for room, batch in groupby(candidates, lambda candidate: room_for(candidate.cells)):
            if room > MOST_CAREFUL_CELLS and selection.simplest_good(trials, count).candidate.cells <= room // 4 + 2:
                break
            trials += self.folds.run(plain, list(batch))
            if not trials:
                raise InputError(f"No network could be fitted in {plain.training.dtype}. Remove the extreme rows.")
        return trials

    def _with_view(self, trials: list[Trial], setup: Setup, folds: Folds) -> list[Trial]:
        """Its widths are tried in batches, while its widest, or other views' wider ones, have a share of the stack."""
        schema, (weights,) = setup.training.schema, setup.training.tables.weights
        candidates = selection.further_candidates(self.links, schema, len(weights), self.max_cells)
        for _, batch in groupby(candidates, lambda candidate: room_for(candidate.cells)):
            trials = trials + folds.run(setup, some := list(batch))
            cells, is_own = np.transpose([(trial.candidate.cells, trial.setup is setup) for trial in trials])
            are_wide = np.where(is_own, cells > some[-1].cells / 2, (cells > some[-1].cells) & (not schema.factors))
            if blend(trials, weights) @ are_wide < _SHARE_TO_GO_ON:
                break
        return trials

    def _sharpened(self, plain: Setup, warps: dict[int, Warp]) -> Setup:
        if not self.parts.sharpen:
            return plain
        return setups.sharpened(plain, warps, self.parts.fits_tails, self.standardize)

    def _warps(self, trials: list[Trial], rounded: Training, turn: int) -> dict[int, Warp]:
        return setups.guided_warps(trials, rounded, turn) if self.parts.warp else {}

    def _factor_bases(self, plain: Setup, leader: Setup) -> list[Setup]:
        """All sharpened, since the plain blur would hide what factors can find.

        Diagonal cells cannot show that a warp spoils a relation between columns, so then factors also try none.
        """
        if not self.parts.factors:
            return []
        unwarped, schema = self._sharpened(plain, {}), leader.training.schema
        if not schema.warps:
            return [unwarped]
        return [leader] if schema.observer.coupled else [unwarped, leader]

    def _short(self, trials: list[Trial], rounded: Training) -> Blend:
        """Few rows get twice the turns and folds: they cost little, and their fits vary most."""
        plain, (weights,) = trials[0].setup, trials[0].setup.training.tables.weights
        is_few = self.parts.sharpen and len(weights) < selection.FEW_ROWS
        folds = replace(self.folds, count=min(self.folds.count * (1 + is_few), len(weights)))
        turns = self.parts.sharpen * max(int(self.effort * (1 + is_few)), 1)
        can_whiten = 0 < _ROWS_A_WHITENED_COLUMN * plain.training.schema.observer.coupled <= len(weights)
        for turn in range(turns):
            setup = self._sharpened(plain, self._warps(trials, rounded, turn))
            trials = self._with_view(trials, setup._replace(starts_white=can_whiten and (turns - turn) % 2 == 1), folds)
        leader = max(trials, key=lambda trial: trial.held_out @ weights).setup._replace(starts_white=False)
        for base in self._factor_bases(plain, leader):
            for setup in setups.factored(base):
                trials = self._with_view(trials, setup, folds)
                if blend(trials, weights) @ [trial.setup is setup for trial in trials] < _SHARE_TO_GO_ON:
                    break
        return of_folds(trials, _FEWER_STEPS) if is_few else of_folds(trials)

    def _long(self, plain: Setup, warps: dict[int, Warp], cells: int) -> Blend | None:
        views = [self._sharpened(plain, {})]
        views += [self._sharpened(plain, warps)] if warps else []
        views += [setup for base in self._factor_bases(plain, views[-1]) for setup in setups.factored(base)]
        ensemble = Ensemble(views, self.effort, self.folds.backend, self.folds.random, self.folds.progress)
        return ensemble.climb(self.links, cells, self.max_cells)

    def stack(self, plain: Setup, trials: list[Trial], rounded: Training) -> Blend:
        """From the `plain_trials`, and the rows before their repeated values were spread out."""
        if trials[0].setup.training.rows < plain.training.rows:
            cells = selection.simplest_good(trials, self.folds.count).candidate.cells
            if found := self._long(plain, self._warps(trials, rounded, 0), cells):
                return found
        return self._short(trials, rounded)

    def one_cell(self, plain: Setup) -> Blend:
        """For a small group."""
        return of_folds(replace(self, max_cells=1).plain_trials(plain))
