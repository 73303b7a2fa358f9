"""The one search: fit candidate networks in batches, have a scorer judge them, and widen while that pays.

A *view* is one way to see the table: its rows, perhaps warped, with the spec that its candidates start from.
A *candidate* is one spec on one view. A *trial* is a candidate that has been fitted and scored.

The scorers are in `held_out.py`, `evidence.py` and `description_length.py`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from mdlbench import progress
from mdlbench.arrays import trees
from mdlbench.arrays.backends import choose_backend
from mdlbench.data.data import Data
from mdlbench.engine.fit import fit
from mdlbench.engine.partitions import Partitions
from mdlbench.engine.spec import Spec, Starts
from mdlbench.errors import InputError
from mdlbench.model.model import Model
from mdlbench.search.work import WORK_A_CALL, work_a_cell

# A kind of partition (see `Partitions`), or `(rows, cells)` responsibilities.
CandidateStart = str | np.ndarray
_LEAST_WORK_FOR_THREADS = 4 * WORK_A_CALL
_MOST_WORK_A_BATCH = 8 * WORK_A_CALL  # of one iteration. More would save little, and leave threads idle


@dataclass(frozen=True, eq=False)
class View:
    data: Data
    spec: Spec

    @property
    def is_warped(self) -> bool:
        return bool(self.data.schema.warps)

    def take(self, rows: np.ndarray) -> "View":
        return View(self.data.take(rows), self.spec)

    def with_spec(self, **changes: Any) -> "View":
        return View(self.data, replace(self.spec, **changes))

    def candidate(self, cells: int, padded_width: int, strengths: tuple = (), **changes: Any) -> "Candidate":
        """The view's spec with so many cells in layer 1. Candidates of one `padded_width` can share a batch."""
        upper = self.spec.layers[1:]
        spec = replace(self.spec, layers=(cells, *upper), padded_layers=(padded_width, *upper), **changes)
        return Candidate(self, spec, strengths)


class Candidate(NamedTuple):
    view: View
    spec: Spec
    strengths: tuple[np.ndarray, ...] = ()  # for each layer, the (1, blocks) that an earlier fit has learned

    @property
    def cells(self) -> int:
        return self.spec.layers[0]

    @property
    def padded_width(self) -> int:
        return (self.spec.padded_layers or self.spec.layers)[0]


@dataclass(frozen=True, eq=False)
class Trial:
    """Each scorer adds what else it has learned of the candidate."""

    candidate: Candidate
    score: float  # higher is better

    @property
    def view(self) -> View:
        return self.candidate.view

    @property
    def cells(self) -> int:
        return self.candidate.cells


Scored = TypeVar("Scored", bound=Trial)
Produced = TypeVar("Produced", bound=Trial, covariant=True)
Rung = list[Candidate]  # those that are tried together, before any wider ones


class FitBatch(NamedTuple):
    """The arguments of one call of `fit`: `Scorer.fits_each` consecutive fits for each candidate."""

    candidates: list[Candidate]
    data: Data
    starts: Starts

    @property
    def specs(self) -> list[Spec]:
        """One for each fit."""
        fits_each = len(self.starts.seeds) // len(self.candidates)
        return [candidate.spec for candidate in self.candidates for _ in range(fits_each)]


class Scorer(Protocol[Produced]):
    @property
    def fits_each(self) -> int:
        """How many fits a candidate takes, such as one for each fold."""

    def most_in_batch(self, candidate: Candidate) -> int:
        """How many candidates like this one to fit at once."""

    def rows_to_fit(self, view: View, candidates: int) -> Data:
        """The view's rows that the fits of so many candidates see, with their weights in each fit."""

    def judge(self, batch: FitBatch, model: Model) -> Sequence[Produced]:
        """Make a trial of each candidate. Its score is not finite if its fit broke down."""


def best_first(trials: Iterable[Scored]) -> list[Scored]:
    return sorted(trials, key=lambda trial: -trial.score)


def rungs_of(candidates: Iterable[Candidate]) -> list[Rung]:
    """Group candidates, which come narrowest first, by their padded width."""
    return [list(rung) for _, rung in groupby(candidates, lambda candidate: candidate.padded_width)]


@dataclass
class Search(Generic[Scored]):
    scorer: Scorer[Scored]
    random: np.random.Generator
    trials: list[Scored] = field(default_factory=list)  # all so far, in the order in which they were made
    latest: list[Scored] = field(default_factory=list)  # those that the last `run` added

    def widen(
        self,
        rungs: Iterable[Rung],
        is_worth_trying: Callable[[Rung, Rung], bool],
        starts_for: Callable[[Rung], Sequence[CandidateStart]] | None = None,
    ) -> None:
        """Run rung after rung, while `is_worth_trying(last rung, next rung)` holds."""
        last = None
        for rung in rungs:
            if last is not None and not (self.trials and is_worth_trying(last, rung)):
                return
            self.run(rung, starts_for(rung) if starts_for else None)
            last = rung

    def run(self, candidates: Sequence[Candidate], starts: Sequence[CandidateStart] | None = None) -> None:
        """Call `fit_and_score`, and record the trials of the candidates that did not break down."""
        self.latest = [trial for trial in self.fit_and_score(candidates, starts) if trial]
        self.trials = self.trials + self.latest

    def fit_and_score(
        self, candidates: Sequence[Candidate], starts: Sequence[CandidateStart] | None = None
    ) -> list[Scored | None]:
        """Return each candidate's trial, and record nothing. None stands for one that broke down.

        Without `starts`, each fit begins as its spec says, from a fresh seed.
        """
        shape = len(candidates), self.scorer.fits_each
        seeds = self.random.integers(2**62, size=shape)

        def fit_and_judge(indices: list[int]) -> Sequence[Scored]:
            some = [candidates[i] for i in indices]
            data = self.scorer.rows_to_fit(some[0].view, len(some))
            given = None
            if starts is not None:
                given = _responsibilities(some, [starts[i] for i in indices], np.random.default_rng(seeds[indices[0]]))
            strengths = trees.join([each.strengths for each in some for _ in range(self.scorer.fits_each)])
            batch = FitBatch(some, data, Starts(seeds[indices].ravel(), given, strengths=strengths))
            judged = self.scorer.judge(batch, fit(batch.specs, batch.data, batch.starts))
            progress.count("networks", len(some))
            return judged

        groups = self._batched(candidates)
        # Threads would only wait for the interpreter, if its work were most of theirs.
        is_heavy = groups and self._work([candidates[i] for i in groups[0]]) > _LEAST_WORK_FOR_THREADS
        each = choose_backend(candidates[0].spec.backend).each if is_heavy else map
        trials = dict(zip(chain(*groups), chain(*each(fit_and_judge, groups)), strict=True))
        return [trials[i] if np.isfinite(trials[i].score) else None for i in range(len(candidates))]

    def _work(self, batch: list[Candidate]) -> float:
        """Of one iteration of these candidates, of which the first is the widest."""
        view, spec, _ = widest = batch[0]
        return len(batch) * self.scorer.fits_each * widest.cells * work_a_cell(view.data, spec.tails)

    def _batched(self, candidates: Sequence[Candidate]) -> list[list[int]]:
        """Group the indices of the candidates that are to share a call of `fit`.

        The heaviest come first, so that no thread is left alone with one at the end.
        """
        alike = defaultdict(list)
        for index in sorted(range(len(candidates)), key=lambda index: -candidates[index].cells):
            view, spec, strengths = candidate = candidates[index]
            alike[view, candidate.padded_width, spec.shared_part(), len(strengths)].append(index)
        batches = []
        for indices in alike.values():
            while indices:
                size = self._batch_size([candidates[i] for i in indices])
                batches.append(indices[:size])
                indices = indices[size:]
        return sorted(batches, key=lambda indices: -self._work([candidates[i] for i in indices]))

    def _batch_size(self, widest_first: list[Candidate]) -> int:
        """How many of these to fit together. All are padded to the widest, which must cost less than another call."""
        widest = widest_first[0]
        most = min(self.scorer.most_in_batch(widest), len(widest_first))
        if most == 1 or choose_backend(widest.spec.backend).COMPILES:
            return most
        of_a_cell = self._work([widest]) / widest.cells
        padding = of_a_cell * np.cumsum([widest.cells - candidate.cells for candidate in widest_first])
        work = of_a_cell * widest.cells * np.arange(1, len(widest_first) + 1)
        return int(np.clip(np.count_nonzero((padding <= WORK_A_CALL) & (work <= _MOST_WORK_A_BATCH)), 1, most))


def _responsibilities(
    candidates: list[Candidate], starts: list[CandidateStart], random: np.random.Generator
) -> np.ndarray:
    """`(candidates, 1, room, rows)`, for candidates of one view."""
    view, counts = candidates[0].view, [candidate.cells for candidate in candidates]
    is_padded = choose_backend(candidates[0].spec.backend).COMPILES
    room = candidates[0].padded_width if is_padded else max(counts)
    responsibilities = np.zeros((len(candidates), room, view.data.rows))
    kinds = {i: start for i, start in enumerate(starts) if isinstance(start, str)}
    if kinds:
        members = Partitions(view.data, random).of_kinds(list(kinds.values()), [counts[i] for i in kinds])
        responsibilities[list(kinds), : members.shape[1]] = members
    for i, start in enumerate(starts):
        if not isinstance(start, str):
            responsibilities[i, : start.shape[1]] = start.T
    return responsibilities[:, None]


def require_trials(search: Search, dtype: str) -> None:
    if not search.trials:
        raise InputError(f"No network could be fitted in {dtype}. Remove the extreme rows.")
