"""The poll: mixtures of several kinds, each at the widths that the evidence favours.

A *voter* is a view of the table with one kind of cell. The first is the *scout*. It settles what all would otherwise
have to find: roughly how many cells the table needs, whether to warp the columns, and how to fill the gaps. Where no
column is Gaussian, the voters differ by their starts alone.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np

from mdlbench import progress
from mdlbench.data.data import Data
from mdlbench.data.joint_warps import learn_joint_warps
from mdlbench.data.warps import can_warp
from mdlbench.engine.spec import Spec
from mdlbench.model.conditioning import conditional_draws
from mdlbench.model.mixture import Mixture
from mdlbench.search.clusters.rule import VOTERS, Rule
from mdlbench.search.evidence import Evidence, EvidenceTrial
from mdlbench.search.search import Candidate, Rung, Search, View, best_first, require_trials
from mdlbench.search.work import WORK_A_CALL, work_a_cell

_FIT = Spec((1, 1), link="conjugate", strength=None, backend="numpy", keeps_history=False)


class _Care(NamedTuple):
    """How a round of fits starts, and when they stop."""

    starts: tuple[str, ...]  # kinds of partition, which take turns
    max_iter: int
    tol: float


_ROUGH = _Care(("standard", "ward"), max_iter=10, tol=1e-3)
_CAREFUL = _Care(("damped", "ward", "standard", "white"), max_iter=30, tol=3e-4)

_RUNGS = ((1, 2, 3, 4, 6, 8, 11), (16, 23), (32, 45), (64, 90), (128, 181))
_WIDE, _WIDEST = 16, 256
_ROWS_A_CELL = 6  # at least, on average
_FITS_OF_A_TREND = 3  # the widest of a rung, by which the scout decides whether to go on
_PATIENT_WIDTH = 45  # so many cells trace any curve, so beyond them the scout goes on only while it gains
# Widths to try, as multiples of the scout's best and then of the voter's own.
_ABOUT_THE_SCOUT = (0.5, 0.7, 1, 1.4, 2)
_ABOUT_A_WIDE_SCOUT = (0.7, 1, 1.4)
_ABOUT_ITS_BEST = (1, 1.15, 0.88, 1, 1.15, 1)
_EXACT_STARTS = 3
_WITHOUT_CORRELATIONS = {"full": "diag", "tied": "tied_diag"}
NEGLIGIBLE_VOTE = 0.03  # of the largest


def nats_a_vote(data: Data, rule: Rule) -> float:
    """The lead in evidence that makes one fit's vote e times another's."""
    return rule.temperature * data.weights.sum() * len(data.schema.columns)


def jointly_warped(data: Data, responsibilities: np.ndarray) -> Data:
    """With the warps that suit these `(rows, cells)`. A gap counts as its cells' mean."""
    if not data.schema.continuous:
        return data
    numbers = data.numbers[0, :, : data.schema.continuous]
    weighted, is_observed = responsibilities * data.row_weights[:, None], ~np.isnan(numbers)
    means = weighted.T @ np.nan_to_num(numbers) / np.maximum(weighted.T @ is_observed, np.finfo(float).tiny)
    filled = np.where(is_observed, numbers, responsibilities @ means).clip(np.nanmin(numbers, 0), np.nanmax(numbers, 0))
    return data.warped(learn_joint_warps(filled, weighted, can_warp(numbers)))


def views_of(data: Data, voters: Iterable[str]) -> list[View]:
    """Columns are scaled by their standard deviations, so that spherical cells are those of k-means."""
    continuous = data.schema.continuous
    scale = data.scaling.scale.copy()
    deviations = np.nanstd(data.numbers[..., :continuous] / scale[:, None, :continuous], 1)
    scale[:, :continuous] *= np.where(deviations > 0, deviations, 1)
    data = replace(data, scaling=data.scaling._replace(scale=scale))

    stand_ins = {} if data.schema.covariance_type == "full" else _WITHOUT_CORRELATIONS
    spec = replace(_FIT, max_iter=_ROUGH.max_iter, tol=_ROUGH.tol)
    return [
        View(data.with_covariance_type(stand_ins.get(kind, kind)), replace(spec, tails=tails))
        for kind, tails in map(VOTERS.__getitem__, voters)
    ]


def _completed(data: Data, guide: Mixture, random: np.random.Generator) -> Data:
    """With a draw from the guide, given the rest of its row, in each gap of a Gaussian column."""
    gaussian = np.s_[:, : data.schema.continuous]
    numbers = data.numbers[0].astype(float)
    (drawn,), _ = conditional_draws((guide,), numbers, 1, random)
    numbers[gaussian] = drawn[gaussian].clip(np.nanmin(numbers[gaussian], 0), np.nanmax(numbers[gaussian], 0))
    return data.with_rows(numbers, data.row_weights)


class Poll:
    """`trials` are all the fits to `data`, and `exact` are further ones with just the count that was asked for."""

    def __init__(self, data: Data, given: int | None, warp: bool, rule: Rule, random: np.random.Generator) -> None:
        self.data, self.rule = data, rule
        self.search = Search(Evidence(), random)
        self._widest = int(np.clip(data.rows // _ROWS_A_CELL, min(data.rows, 2), _WIDEST))

        with progress.step("scouting"):
            voters = views_of(data, rule.voters)
            best = self._scout(voters[0])
            # Under a full covariance, a row with gaps takes each cell ten times as long as a complete one.
            if np.isnan(data.numbers[..., : data.schema.family.coupled]).any():
                self.data = _completed(data, best.mixture, random)
                voters = views_of(self.data, rule.voters)
                best = self._scout_again(voters[0])
            voters = (warp and self._warped_voters(best)) or voters[1:]

        with progress.step("voting"):
            multiples = _ABOUT_THE_SCOUT if best.cells < _WIDE else _ABOUT_A_WIDE_SCOUT
            widths = sorted(set(self._widths(max(best.cells, 3), multiples)))
            self._run(((voter, widths, best) for voter in voters), _ROUGH)
            contenders = self._contenders()
            self._run(((fit.view, self._widths_about(fit), fit) for fit in contenders), _CAREFUL)
            self.trials = self.search.trials
            self.exact: list[EvidenceTrial] = []
            if given and 1 < given <= self._widest:
                self._run(((fit.view, [given] * _EXACT_STARTS, fit) for fit in contenders), _CAREFUL)
                self.exact = self.search.latest

    def _widths(self, cells: int, multiples: Sequence[float]) -> list[int]:
        """A multiple other than 1 changes the width by at least a cell."""
        changes = [math.copysign(math.ceil(cells * abs(each - 1)), each - 1) for each in multiples]
        return [min(max(cells + int(change), 2), self._widest) for change in changes]

    def _widths_about(self, best: EvidenceTrial) -> list[int]:
        """For a voter's careful fits. Where it costs next to nothing, twice as many keep narrower fits from voting."""
        widths = self._widths(best.cells, _ABOUT_ITS_BEST)
        is_cheap = sum(widths) * work_a_cell(best.view.data, best.view.spec.tails) < WORK_A_CALL / 2
        return widths * 2 if is_cheap and min(widths) < best.cells else widths

    def _run(self, wanted: Iterable[tuple[View, list[int], EvidenceTrial]], care: _Care) -> None:
        """Fit each view at its widths, in the precision that an earlier fit needs.

        They do not start from its strengths, which would lock their partitions in where wide groups overlap.
        """
        candidates: list[Candidate] = []
        starts: list[str] = []
        stop: dict[str, Any] = {"max_iter": care.max_iter, "tol": care.tol}
        for view, widths, earlier in wanted:
            dtype = earlier.mixture.cheapest_dtype()
            candidates += [view.candidate(cells, max(widths), dtype=dtype, **stop) for cells in widths]
            starts += islice(cycle(care.starts), len(widths))
        self.search.run(candidates, starts)

    def _scout(self, view: View) -> EvidenceTrial:
        """Return its best fit. A spiral looks like noise until there are cells enough to trace it, so it is patient."""
        search = self.search

        def rungs() -> Iterator[Rung]:
            for widths in _RUNGS:
                if widths[0] <= self._widest:
                    yield [view.candidate(cells, widths[-1]) for cells in widths if cells <= self._widest]

        def is_worth_trying(last: Rung, rung: Rung) -> bool:
            latest = (fit.score for fit in search.latest if fit.cells >= last[-_FITS_OF_A_TREND:][0].cells)
            shortfall = best_first(search.trials)[0].score - max(latest, default=-np.inf)
            return shortfall <= self.rule.patience * self.data.weights.sum() * (last[-1].cells < _PATIENT_WIDTH)

        search.widen(rungs(), is_worth_trying, lambda rung: list(islice(cycle(_ROUGH.starts), len(rung))))
        require_trials(search, "float64")
        return best_first(search.trials)[0]

    def _going_on(self, trials: Sequence[EvidenceTrial], views: Sequence[View]) -> list[EvidenceTrial | None]:
        """Take each fit on from where it stopped, on its view of the same rows."""
        pairs = zip(trials, views, strict=True)
        candidates = [view.candidate(fit.cells, self._widest, fit.strengths) for fit, view in pairs]
        return self.search.fit_and_score(candidates, [fit.responsibilities for fit in trials])

    def _scout_again(self, view: View) -> EvidenceTrial:
        """Replace the scout's fits by their continuations on this view, and return the best."""
        trials = self.search.trials
        self.search.trials = list(filter(None, self._going_on(trials, [view] * len(trials))))
        require_trials(self.search, "float64")
        return best_first(self.search.trials)[0]

    def _warped_voters(self, best: EvidenceTrial) -> list[View]:
        """There are none, unless the warps that suit the scout's best fit raise its evidence."""
        warped = jointly_warped(self.data, best.responsibilities.astype(float))
        if not warped.schema.warps:
            return []
        voters = views_of(warped, self.rule.voters)
        on_plain, on_warped = self._going_on([best, best], [best.view, voters[0]])
        return voters if on_warped and on_warped.score > (on_plain or best).score else []

    def _contenders(self) -> list[EvidenceTrial]:
        """Each voter's best division of the rows, unless it is so far behind that it would have no say."""
        best: dict[View, EvidenceTrial] = {}
        for trial in best_first(self.search.trials):
            if trial.cells > 1:
                best.setdefault(trial.view, trial)
        reach = -np.log(NEGLIGIBLE_VOTE) * nats_a_vote(self.data, self.rule)
        least = max((trial.score for trial in best.values()), default=0) - reach
        return [trial for trial in best.values() if trial.score >= least]
