"""The poll: mixtures of several kinds, each at the widths that the evidence favours.

A *voter* is a view of the table: one kind of cell, on plain or on warped columns. The first is the *scout*. It finds
roughly how many cells the table needs, and the others begin their search there. Where no column is Gaussian, the
voters differ by their starts alone.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from mdlbench.data.data import Data
from mdlbench.data.joint_warps import learn_joint_warps
from mdlbench.data.warps import can_warp
from mdlbench.engine.spec import Spec
from mdlbench.search.clusters.rule import VOTERS, Rule
from mdlbench.search.evidence import Evidence, EvidenceTrial
from mdlbench.search.search import Candidate, Rung, Search, View, best_first, require_trials

_ROUGH_FIT = Spec((1, 1), link="conjugate", strength=None, max_iter=10, tol=1e-3, backend="numpy", keeps_history=False)
_CAREFUL = {"max_iter": 30, "tol": 3e-4}

_RUNGS = ((1, 2, 3, 4), (6, 8, 11), (16, 23), (32, 45), (64, 90), (128, 181))
_WIDE, _WIDEST = 16, 256
_ROWS_A_CELL = 6  # at least, on average
_PATIENT_WIDTH = 45  # so many cells trace any curve, so beyond them the scout goes on only while it gains
# Widths to try, as multiples of the scout's best and then of the voter's own.
_ABOUT_THE_SCOUT = (0.5, 0.7, 1, 1.4, 2)
_ABOUT_A_WIDE_SCOUT = (0.7, 1, 1.4)
_ABOUT_ITS_BEST = (1, 1.15, 0.88, 1, 1.15, 1)
_ROUGH_STARTS = ("standard", "ward")
_CAREFUL_STARTS = ("damped", "ward", "standard", "white")
_EXACT_STARTS = 3
_WITHOUT_CORRELATIONS = {"full": "diag", "tied": "tied_diag"}
NEGLIGIBLE_VOTE = 0.03  # of the largest


def nats_a_vote(data: Data, rule: Rule) -> float:
    """The lead in evidence that makes one fit's vote e times another's."""
    return rule.temperature * data.weights.sum() * len(data.schema.columns)


def jointly_warped(data: Data, responsibilities: np.ndarray) -> Data:
    """With the warps that suit these `(rows, cells)`. A gap counts as its cells' mean."""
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
    return [
        View(data.with_covariance_type(stand_ins.get(kind, kind)), replace(_ROUGH_FIT, tails=tails))
        for kind, tails in map(VOTERS.__getitem__, voters)
    ]


class Poll:
    """`trials` are all the fits, and `exact` are further ones with just the count that was asked for."""

    def __init__(self, data: Data, given: int | None, warp: bool, rule: Rule, random: np.random.Generator) -> None:
        self.data, self.rule = data, rule
        self.search = Search(Evidence(), random)
        self._widest = int(np.clip(data.rows // _ROWS_A_CELL, min(data.rows, 2), _WIDEST))

        scout, *others = views_of(data, rule.voters)
        best = self._scout(scout)
        warped = jointly_warped(data, best.responsibilities.astype(float)) if warp and data.schema.continuous else data
        if warped.schema.warps:
            others += views_of(warped, rule.voters)
        multiples = _ABOUT_THE_SCOUT if best.cells < _WIDE else _ABOUT_A_WIDE_SCOUT
        widths = sorted(set(self._widths(max(best.cells, 3), multiples)))
        self._run(((view, widths) for view in others), _ROUGH_STARTS)

        contenders = self._contenders()
        finalists = ((fit.view, self._widths(fit.cells, _ABOUT_ITS_BEST)) for fit in contenders)
        self._run(finalists, _CAREFUL_STARTS, _CAREFUL)
        self.trials = self.search.trials
        self.exact: list[EvidenceTrial] = []
        if given and 1 < given <= self._widest:
            self._run(((fit.view, [given] * _EXACT_STARTS) for fit in contenders), _CAREFUL_STARTS, _CAREFUL)
            self.exact = self.search.latest

    def _widths(self, cells: int, multiples: Sequence[float]) -> list[int]:
        """A multiple other than 1 changes the width by at least a cell."""
        changes = [math.copysign(math.ceil(cells * abs(each - 1)), each - 1) for each in multiples]
        return [min(max(cells + int(change), 2), self._widest) for change in changes]

    def _run(self, wanted: Iterable[tuple[View, list[int]]], kinds: Sequence[str], changes: dict | None = None) -> None:
        """Fit each view at its widths. The kinds of start take turns."""
        candidates: list[Candidate] = []
        starts: list[str] = []
        for view, widths in wanted:
            candidates += [view.candidate(cells, max(widths), **changes or {}) for cells in widths]
            starts += islice(cycle(kinds), len(widths))
        self.search.run(candidates, starts)

    def _scout(self, view: View) -> EvidenceTrial:
        """Return its best fit. A spiral looks like noise until there are cells enough to trace it, so it is patient."""
        search = self.search

        def rungs() -> Iterator[Rung]:
            for widths in _RUNGS:
                if widths[0] <= self._widest:
                    yield [view.candidate(cells, widths[-1]) for cells in widths if cells <= self._widest]

        def is_worth_trying(last: Rung, rung: Rung) -> bool:
            shortfall = best_first(search.trials)[0].score - max((fit.score for fit in search.latest), default=-np.inf)
            return shortfall <= self.rule.patience * self.data.weights.sum() * (last[-1].cells < _PATIENT_WIDTH)

        search.widen(rungs(), is_worth_trying, lambda rung: list(islice(cycle(_ROUGH_STARTS), len(rung))))
        require_trials(search, "float64")
        return best_first(search.trials)[0]

    def _contenders(self) -> list[EvidenceTrial]:
        """Each voter's best division of the rows, unless it is so far behind that it would have no say."""
        best: dict[View, EvidenceTrial] = {}
        for trial in best_first(self.search.trials):
            if trial.cells > 1:
                best.setdefault(trial.view, trial)
        reach = -np.log(NEGLIGIBLE_VOTE) * nats_a_vote(self.data, self.rule)
        least = max((trial.score for trial in best.values()), default=0) - reach
        return [trial for trial in best.values() if trial.score >= least]
