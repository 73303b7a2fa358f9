"""Cross-validating the plain view; and the stack of a table that is short enough to be cross-validated whole."""

from dataclasses import replace

import numpy as np
from tqdm import tqdm

from mdlbench.data.data import Data
from mdlbench.engine.spec import Restarts
from mdlbench.search.density.grid import FEW_ROWS, MOST_CAREFUL_CELLS, further_candidates, plain_candidates
from mdlbench.search.density.options import DensityOptions
from mdlbench.search.density.readable import simplest_good
from mdlbench.search.density.views import factor_views, guided_warps, sharpened
from mdlbench.search.held_out import HeldOut, HeldOutTrial
from mdlbench.search.rows import affordable_rows
from mdlbench.search.search import Rung, Search, Trial, View, best_first, require_trials, rungs_of
from mdlbench.search.stacking import STACKING_STEPS, Stack, shares_of

_FEWEST_ROWS = 256
_NUMBERS_AN_INCOMPLETE_ROW = 30  # for each entry of a full covariance
_SHARE_TO_GO_ON = 0.1
_ROWS_A_WHITENED_COLUMN = 8  # with fewer, whitening mostly magnifies noise
_STACKING_STEPS_FOR_FEW_ROWS = 12  # which must weigh many candidates


def cross_validate(
    plain: View, folds: int, options: DensityOptions, random: np.random.Generator, progress: tqdm
) -> Search[HeldOutTrial]:
    """Try the plain candidates on shuffled rows, which are fewer the more each costs."""
    schema = plain.data.schema
    is_incomplete = np.isnan(plain.data.numbers[0]).any(1)
    numbers_a_row = len(schema.columns) + _NUMBERS_AN_INCOMPLETE_ROW * schema.family.coupled**2 * is_incomplete.mean()
    rows = random.permutation(plain.data.rows)[: affordable_rows(numbers_a_row, _FEWEST_ROWS)]
    rows = rows[np.argsort(is_incomplete[rows], kind="stable")]  # so that all folds lack values in the same places
    search = Search(HeldOut.in_folds(len(rows), folds, options.predictive_tails), random, progress)

    def is_worth_trying(last: Rung, rung: Rung) -> bool:
        """Large networks are tried only while nearly the widest so far are needed."""
        padded_width = rung[0].padded_width
        return padded_width <= MOST_CAREFUL_CELLS or simplest_good(search.trials, folds).cells > padded_width // 4 + 2

    search.widen(rungs_of(plain_candidates(plain.take(rows), options.links, options.max_cells)), is_worth_trying)
    require_trials(search, plain.spec.dtype)
    return search


def stack_short_table(search: Search[HeldOutTrial], undequantised: Data, options: DensityOptions) -> Stack:
    """Go on from `cross_validate` to further views, and stack all trials."""
    plain_trials = search.trials
    plain = plain_trials[0].view
    rows = plain.data.rows
    turns = max(int(options.effort), 1) if options.sharpens else 0
    has_few_rows = options.sharpens and rows < FEW_ROWS
    if has_few_rows:  # they cost little, and their fits vary most, so they get twice the turns and the folds
        turns = max(int(2 * options.effort), 1)
        folds = min(2 * search.scorer.fits_each, rows)
        search = replace(search, scorer=HeldOut.in_folds(rows, folds, options.predictive_tails))

    can_whiten = 0 < _ROWS_A_WHITENED_COLUMN * plain.data.schema.family.coupled <= rows
    for turn in range(turns):
        warps = guided_warps(plain_trials, undequantised, turn) if options.tries_warps else {}
        whitens = can_whiten and (turns - turn) % 2 == 1  # in the last turn, and in every other one before it
        _add_view(search, sharpened(plain, warps, options).with_spec(restarts=Restarts(whitens=whitens)), options)

    leader = best_first(search.trials)[0].view.with_spec(restarts=Restarts())
    for by_rising_rank in factor_views(plain, leader, options):
        for view in by_rising_rank:
            _add_view(search, view, options)
            if shares_of(search.trials) @ [trial.view is view for trial in search.trials] < _SHARE_TO_GO_ON:
                break
    return Stack.of_own_fits(search.trials, _STACKING_STEPS_FOR_FEW_ROWS if has_few_rows else STACKING_STEPS)


def _add_view(search: Search[HeldOutTrial], view: View, options: DensityOptions) -> None:
    def is_worth_trying(last: Rung, rung: Rung) -> bool:
        """Go on while the view's widest networks, or still wider ones of other views, have a share of the stack."""
        widest = last[-1].cells

        def is_wide(trial: Trial) -> bool:
            if trial.view is view:
                return trial.cells > widest / 2
            return trial.cells > widest and not view.data.schema.factors

        return shares_of(search.trials) @ list(map(is_wide, search.trials)) >= _SHARE_TO_GO_ON

    search.widen(rungs_of(further_candidates(view, options.links, options.max_cells)), is_worth_trying)
