"""The stack of a long table: ever wider networks judged on validation rows, and then more starts on all rows."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np

from mdlbench.families.base.warp import Warp
from mdlbench.model.mixture import Mixture
from mdlbench.search.density.options import DensityOptions
from mdlbench.search.density.shapes import networks
from mdlbench.search.density.views import factor_views
from mdlbench.search.held_out import HeldOut, HeldOutTrial
from mdlbench.search.search import Candidate, Rung, Search, Trial, View
from mdlbench.search.stacking import Stack, shares_of, stacked_score
from mdlbench.search.work import work_a_cell_and_row

_WORK_AN_EFFORT = 8e10  # multiplications
_FIRST_RUNG_SHARE = 1 / 16  # of all the work, which leaves room to double a few times
_STARTS_AN_EFFORT = 48
_MOST_CELLS_AN_EFFORT = 1024
_ROWS_A_CELL = 16

_VALIDATION_SHARE = 1 / 6
_MOST_VALIDATION_ROWS = 8192
_FEWEST_TUNING_ROWS = 1024
_ROWS_COMPARED = 512
# To be widened again, a rung must have this share of the stack, and must have raised its score by so many nats a row.
_SHARE_TO_GO_ON = 0.25
_LEAST_GAIN = 0.002


def _work_a_cell_and_row(view: View) -> float:
    """Of a whole fit."""
    return view.spec.max_iter * work_a_cell_and_row(view.data, view.spec.tails) * np.dtype(view.spec.dtype).itemsize / 8


def _views(plain: View, warps: dict[int, Warp], options: DensityOptions) -> list[View]:
    views = [plain, View(plain.data.warped(warps), plain.spec)] if warps else [plain]
    views += chain(*factor_views(plain, views[-1], options))
    return views


class _Budget:
    def __init__(self, views: list[View], effort: float) -> None:
        self.total = effort * _WORK_AN_EFFORT
        self._rates = {view: _work_a_cell_and_row(view) for view in views}

    def work(self, candidates: Iterable[Candidate], rows: int) -> float:
        return rows * sum(self._rates[candidate.view] * candidate.cells for candidate in candidates)

    def left_after(self, trials: Iterable[Trial], rows: int) -> float:
        return self.total - self.work((trial.candidate for trial in trials), rows)


def stack_long_table(
    plain: View, warps: dict[int, Warp], guide: HeldOutTrial, options: DensityOptions, random: np.random.Generator
) -> Stack | None:
    """Start from networks as wide as the guide, which saw a sample. Return None if every one breaks down."""
    rows, cells, views = plain.data.rows, guide.cells, _views(plain, warps, options)
    budget = _Budget(views, options.effort)
    first_rung = [guide.guiding(each) for view in views for each in networks(view, [(cells,)], options.links)]
    validation_rows = min(int(_VALIDATION_SHARE * rows) + 1, _MOST_VALIDATION_ROWS)
    tuning_rows = max(int(_FIRST_RUNG_SHARE * budget.total / budget.work(first_rung, 1)), _FEWEST_TUNING_ROWS)
    validation, tuning, _ = np.split(random.permutation(rows), [validation_rows, validation_rows + tuning_rows])

    search = Search(HeldOut.in_one_split(tuning, validation, options.has_tails), random)
    most_cells = min(rows // _ROWS_A_CELL, _MOST_CELLS_AN_EFFORT * max(options.effort, 1), options.max_cells or rows)

    def is_worth_trying(last: Rung, rung: Rung) -> bool:
        """Go on while the last rung has gained, and the next leaves work for a fit to all rows."""
        earlier = search.trials[: -len(search.latest)]
        has_share = shares_of(search.trials)[len(earlier) :].sum() >= _SHARE_TO_GO_ON
        has_gained = has_share and stacked_score(search.trials) >= stacked_score(earlier) + _LEAST_GAIN
        needed = budget.work(rung, len(tuning)) + budget.work(rung[:1], rows)
        return has_gained and rung[0].cells <= most_cells and needed <= budget.left_after(search.trials, len(tuning))

    search.widen(_doubling(search, first_rung), is_worth_trying)
    if not search.trials:
        return None

    shares = shares_of(search.trials)
    work_left = budget.left_after(search.trials, len(tuning))
    further = _further_starts(search.trials, shares, lambda some: budget.work(some, rows) <= work_left, options)
    # These fits see the validation rows too, so their scores only show how much they differ.
    compared = HeldOut.in_one_split(np.s_[:], validation[:_ROWS_COMPARED], options.has_tails, measures_lengths=False)
    on_all_rows = Search(compared, random)
    on_all_rows.run(further[:1])
    if on_all_rows.trials:
        # A blend of n fits lacks 1/n of the whole gain. Those that cost next to nothing are made in any case.
        gain = _gain_of_blending(search.trials[shares.argmax()], *on_all_rows.trials)
        cheap = _FIRST_RUNG_SHARE * budget.total / budget.work(further[:1], rows)
        further = further[: int(max(options.effort * gain / _LEAST_GAIN, cheap))]
    on_all_rows.run(further[1:])
    mixtures: list[Mixture] = []
    for trial, share in zip(search.trials, shares, strict=True):
        if share:
            again = [other for other in on_all_rows.trials if _kind(other) == _kind(trial)]
            rows_seen = np.array([len(tuning)] + [rows] * len(again))  # each fit counts by its rows
            mixtures += map(HeldOutTrial.as_mixture, [trial, *again], share * rows_seen / rows_seen.sum())
    return Stack(search.trials, shares, mixtures)


def _kind(trial: Trial) -> tuple:
    return trial.view, trial.cells, trial.candidate.spec.link


def _gain_of_blending(first: HeldOutTrial, second: HeldOutTrial) -> float:
    """The nats a row that a blend of very many such fits would gain over one. A blend of two gains half of that."""
    scores = first.row_scores[: len(second.row_scores)], second.row_scores
    return 2 * np.average(np.logaddexp(*scores) - np.log(2) - np.mean(scores, 0), weights=second.row_weights)


def _doubling(search: Search[HeldOutTrial], first_rung: Rung) -> Iterator[Rung]:
    """After the first rung, each holds those of the last that have a good share of the stack, at twice their width."""
    yield first_rung
    while search.latest:
        shares = shares_of(search.trials)[-len(search.latest) :]
        good_share = min(shares.max(), shares.sum() / 3)
        yield [
            trial.guiding(wider)
            for trial, share in zip(search.latest, shares, strict=True)
            if share >= good_share
            for wider in networks(trial.view, [(2 * trial.cells,)], [trial.candidate.spec.link])
        ]


def _further_starts(
    trials: list[HeldOutTrial],
    shares: np.ndarray,
    is_affordable: Callable[[list[Candidate]], bool],
    options: DensityOptions,
) -> list[Candidate]:
    """Repeat candidates in proportion to their shares, while the work lasts; but at least one."""
    counts = np.zeros(len(trials))
    candidates: list[Candidate] = []
    while len(candidates) < _STARTS_AN_EFFORT * options.effort:
        chosen = np.argmax(shares / (counts + 1))
        if candidates and not is_affordable([*candidates, trials[chosen].candidate]):
            break
        counts[chosen] += 1
        candidates.append(trials[chosen].guiding(trials[chosen].candidate))
    return candidates
