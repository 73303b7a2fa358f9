"""The pool: many networks on one table, over widths, strengths, warps and starts, each with its evidence.

Strengths are the rows that a cell borrows from its full parent, and from its diagonal one.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice

import numpy as np

from mdlbench.data.data import Data
from mdlbench.data.warps import learn_warps
from mdlbench.engine.spec import Spec, Strength
from mdlbench.search.evidence import Evidence, EvidenceTrial
from mdlbench.search.rows import affordable_rows
from mdlbench.search.search import Candidate, Rung, Search, View, best_first, require_trials, rungs_of

_RUNGS = ((1, 2, 3, 4), (5, 6, 7, 8), (10, 12, 15), (18, 22), (27, 33), (40,), (50,), (64,))
_ROWS_A_CELL = 5
# Widths up to the first are always tried. Up to the second, they are if there are two rows for each parameter: a
# spiral looks like noise until there are cells enough to trace it.
_SURE_WIDTH = 8
_SURE_WIDTH_IF_AFFORDABLE = 33
_STILL_WIDENING = 0.02  # nats a row: the widest network must be this near to the best evidence

START_KINDS = ("standard", "white", "ward", "damped")
_DISCRETE_KINDS = START_KINDS + ("stretched",) * 12  # k-means finds few different partitions of few different rows
_FURTHER_FITS = 48
_BEST_WIDTHS = 4

_ROWS_A_COVARIANCE_ENTRY = 3  # with fewer, narrow networks also try to all but share one covariance
_MOST_SHARING_CELLS = 8
_MOST_DIAGONAL_UNIT = 4
_DISCRETE_BLUR = 0.05  # rows a cell. BIC is meant for the maximum likelihood, and a whole row would cost some nats

_FEWEST_ROWS = 1000
_GAUSSIAN_SPEC = Spec((1, 1), link="shape", max_iter=40, tol=5e-4, backend="numpy", keeps_history=False)
# Classes of discrete rows overlap more, and part slowly.
_DISCRETE_SPEC = Spec((1,), max_iter=100, tol=2e-5, backend="numpy", keeps_history=False)


def pool_views(data: Data, warp: bool, random: np.random.Generator) -> list[View]:
    """The rows, or a sample of a large table's: as they are, and also warped if any column is skewed."""
    if data.schema.continuous:  # a measured row that stands for thousands is still one draw
        data = data.reweighted(data.weights / data.weights.mean())
    plain = data.at_most(affordable_rows(data.schema.family.dimension, _FEWEST_ROWS), random).rescaled()
    warps = learn_warps(plain) if warp else {}
    spec = _GAUSSIAN_SPEC if data.schema.continuous else _DISCRETE_SPEC
    return [View(plain, spec), View(plain.warped(warps), spec)] if warps else [View(plain, spec)]


class Pool:
    """The views hold the same rows, and the first is plain. Every network starts with at least `fewest` cells."""

    def __init__(self, views: Sequence[View], fewest: int, random: np.random.Generator) -> None:
        self.views, self.fewest = views, fewest
        self.search = Search(Evidence(views, fewest), random)
        self.data = views[0].data
        self.weights = self.data.row_weights
        self.is_discrete = not self.data.schema.continuous
        coupled = self.data.schema.family.coupled
        self.shares_covariances = self.data.rows < _ROWS_A_COVARIANCE_ENTRY * coupled * (coupled + 1) / 2
        self.shared_diagonal = (0.0, 20.0 * coupled)
        self.shared_full = (10.0 * coupled, coupled / 2)

    @property
    def members(self) -> list[EvidenceTrial]:
        """Best first."""
        return best_first(self.search.trials)

    def strengths(self, cells: int) -> list[Strength]:
        if self.is_discrete:
            return [(0, 0)]
        schema = self.data.schema
        unit = schema.family.coupled or min(schema.continuous, _MOST_DIAGONAL_UNIT)
        strengths: list[Strength] = [(0, unit / 3 + 0.5), (unit / 2 + 1, 0.3), (2 * unit + 2, 2 * unit)]
        if cells == 1:  # whose full parent is itself
            strengths = [(0, diagonal) for _, diagonal in strengths]
        if self.shares_covariances and cells <= _MOST_SHARING_CELLS:
            strengths += [self.shared_diagonal, self.shared_full]
        return strengths

    def candidates(self, cells: int) -> list[Candidate]:
        """All of this width."""
        padded_width = next((widths[-1] for widths in _RUNGS if cells <= widths[-1]), cells)
        blur = _DISCRETE_BLUR * min(padded_width / self.weights.sum(), 1) if self.is_discrete else None
        return [
            view.candidate(cells, padded_width, strength=strength, blur=blur)
            for view in self.views
            for strength in self.strengths(cells)
        ]

    def fill(self) -> None:
        self._widen()
        self._restart_the_best()
        self._share_the_best_partitions()

    def best_with(self, cells: int) -> EvidenceTrial:
        """The best member of this width, for discrete rows, after further starts."""
        self.search.run(self.candidates(cells) * len(_DISCRETE_KINDS), _DISCRETE_KINDS)
        return next(member for member in self.members if member.cells == cells)

    def _rungs(self) -> Iterator[Rung]:
        """Every candidate gets one start, or two if there is only one view."""
        rows = self.data.rows
        most = max(rows // _ROWS_A_CELL, min(rows // 3, 2))
        widths = [self.fewest, *(cells for cells in chain(*_RUNGS) if self.fewest < cells <= most)]
        for rung in rungs_of(chain(*map(self.candidates, widths))):
            repeated = rung if len(self.views) > 1 else 2 * rung
            yield sorted(repeated, key=lambda each: (each.view.is_warped, each.cells, each.spec.strength))

    def _widen(self) -> None:
        affordable = self.data.rows / (2 * self.data.schema.family.dimension)
        sure_width = _SURE_WIDTH if self.is_discrete else np.clip(affordable, _SURE_WIDTH, _SURE_WIDTH_IF_AFFORDABLE)
        kinds = cycle(START_KINDS)

        def is_worth_trying(last: Rung, rung: Rung) -> bool:
            widest = max(candidate.cells for candidate in last)
            of_widest = max((trial.score for trial in self.search.latest if trial.cells == widest), default=-np.inf)
            return widest < sure_width or of_widest >= self.members[0].score - _STILL_WIDENING * self.weights.sum()

        self.search.widen(self._rungs(), is_worth_trying, starts_for=lambda rung: list(islice(kinds, len(rung))))
        require_trials(self.search, "float64")

    def _restart_the_best(self) -> None:
        """The best candidates, and all of `fewest` cells, get a start of every kind."""
        kinds = _DISCRETE_KINDS if self.is_discrete else START_KINDS
        ranked = list(dict.fromkeys(member.candidate for member in self.members if member.cells > 1))
        narrowest = self.candidates(self.fewest) if self.fewest > 1 else []
        chosen = list(dict.fromkeys(ranked[: _FURTHER_FITS // len(kinds)] + narrowest))
        self.search.run([candidate for candidate in chosen for _ in kinds], kinds * len(chosen))

    def _share_the_best_partitions(self) -> None:
        """At each of the best widths, the best partition starts every candidate."""
        partitions: dict[int, np.ndarray] = {}
        for member in self.members:
            if member.filled_cells > 1:
                partitions.setdefault(member.cells, member.responsibilities)
        candidates = list(chain(*map(self.candidates, list(partitions)[:_BEST_WIDTHS])))
        self.search.run(candidates, [partitions[candidate.cells] for candidate in candidates])
