"""The stack of a long table: ever wider networks judged on validation rows, then more starts on all rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from tqdm import tqdm

from mdlbench.arrays.protocol import Backend
from mdlbench.estimators.candidates import Candidate, Setup, Trial
from mdlbench.estimators.selection import long_candidates
from mdlbench.estimators.stacking import Blend, blend
from mdlbench.estimators.views import View

# Work is counted in multiplications. A link costs as much as so many, and twice that with tails.
_WORK_AN_EFFORT, _WORK_A_LINK, _WORK_A_GAP = 8e10, 60, 30
_STARTS_AN_EFFORT, _ROWS_A_CELL, _MOST_CELLS_AN_EFFORT = 16, 16, 1024
_VALIDATION_SHARE, _MOST_VALIDATION_ROWS, _FEWEST_TUNING_ROWS, _FIRST_RUNG_SHARE = 1 / 6, 8192, 1024, 1 / 4
_LEAST_GAIN, _SHARE_TO_GO_ON, _DISCRETE_ITERATIONS = 0.002, 0.25, 8
Job = tuple[Setup, Candidate]


def _work_a_link(setup: Setup) -> float:
    """Of one fit, for each pair of a row and a cell."""
    schema, numbers = setup.training.schema, setup.training.tables.numbers[0]
    gappy = np.isnan(numbers[:: len(numbers) // _MOST_VALIDATION_ROWS + 1]).any(1).mean()
    solves = _WORK_A_GAP * schema.observer.coupled**2 + schema.factors**2 * schema.continuous
    work = schema.observer.family.dimension + _WORK_A_LINK * (1 + setup.fits_tails) + gappy * solves
    return float(setup.max_iter * work * np.dtype(setup.training.dtype).itemsize / 8)


@dataclass
class Ensemble:
    setups: list[Setup]  # of the same rows
    effort: float
    backend: Backend
    random: np.random.Generator
    progress: tqdm

    def __post_init__(self) -> None:
        if not self.setups[0].training.schema.continuous:
            self.setups = [each._replace(max_iter=_DISCRETE_ITERATIONS) for each in self.setups]
        self.rows, self.budget = self.setups[0].training.rows, self.effort * _WORK_AN_EFFORT
        self.costs = {id(setup): _work_a_link(setup) for setup in self.setups}
        self.order = self.random.permutation(self.rows)
        self.validation = self.order[: min(int(_VALIDATION_SHARE * self.rows) + 1, _MOST_VALIDATION_ROWS)]

    def _work(self, jobs: list[Job], rows: int) -> float:
        return rows * sum(self.costs[id(setup)] * candidate.cells for setup, candidate in jobs)

    def _run(self, jobs: list[Job], rows: np.ndarray | None) -> list[Trial]:
        """Fit to these rows; or to all, when one score shows if a fit is sound. Those that are not are left out."""

        def run(seeded: tuple[Job, int]) -> Trial:
            (setup, candidate), seed = seeded
            fits = (setup if rows is None else setup.some(rows)).fit([candidate], np.array([seed]), self.backend)
            held = setup.training.tables.numbers[:, self.validation if rows is not None else self.validation[:1]]
            self.progress.update()
            scores = fits.log_density(held)[0] + setup.training.schema.log_jacobian(held[0])
            return Trial(candidate, setup, fits, scores)

        self.budget -= self._work(jobs, self.rows if rows is None else len(rows))
        trials = self.backend.each(run, list(zip(jobs, self.random.integers(2**62, size=len(jobs)), strict=True)))
        return [trial for trial in trials if np.isfinite(trial.held_out).all()]

    def _ladder(self, jobs: list[Job], tuning: np.ndarray, weights: np.ndarray, most: float) -> list[Trial]:
        """Those with a good share double their width, while that gains, and leaves work for a fit to all rows."""
        trials, last = [], -np.inf
        while rung := self._run(jobs, tuning):
            trials += rung
            shares, scores = blend(trials, weights), [trial.held_out for trial in trials]
            score = np.average(logsumexp(scores, 0, shares[:, None]), weights=weights)
            own = shares[-len(rung) :]
            going = (trial for trial, share in zip(rung, own, strict=True) if share >= min(own.max(), own.sum() / 3))
            jobs = [(trial.setup, trial.candidate._replace(cells=2 * trial.candidate.cells)) for trial in going]
            needed = self._work(jobs, len(tuning)) + self._work(jobs[:1], self.rows)
            has_gained = own.sum() >= _SHARE_TO_GO_ON and score >= last + _LEAST_GAIN
            if not has_gained or jobs[0][1].cells > most or needed > self.budget:
                break
            last = score
        return trials

    def _further_starts(self, trials: list[Trial], shares: np.ndarray) -> list[Job]:
        """In proportion to the shares, while the work lasts; and at least one."""
        counts, jobs = np.zeros(len(trials)), list[Job]()
        while len(jobs) < _STARTS_AN_EFFORT * self.effort:
            counts[chosen := np.argmax(shares / (counts + 1))] += 1
            job = trials[chosen].setup, trials[chosen].candidate
            if jobs and self._work([*jobs, job], self.rows) > self.budget:
                break
            jobs.append(job)
        return jobs

    def climb(self, links: list[str], cells: int, most_cells: int | None) -> Blend | None:
        """From networks of so many cells. None if no fit is sound."""
        most = min(self.rows // _ROWS_A_CELL, _MOST_CELLS_AN_EFFORT * max(self.effort, 1), most_cells or self.rows)
        jobs = [(setup, each) for setup in self.setups for each in long_candidates(links, setup.training.schema, cells)]
        size = max(int(_FIRST_RUNG_SHARE * self.budget / self._work(jobs, 1)), _FEWEST_TUNING_ROWS)
        tuning = self.order[len(self.validation) :][:size]
        weights = self.setups[0].training.tables.weights[0, self.validation]
        if not (trials := self._ladder(jobs, tuning, weights, most)):
            return None
        shares, members = blend(trials, weights), list[View]()
        further = self._run(self._further_starts(trials, shares), None)
        for trial, share in zip(trials, shares, strict=True):
            again = [other for other in further if other.setup is trial.setup and other.candidate == trial.candidate]
            seen = np.array([len(tuning), *[self.rows] * len(again)])  # each fit counts by its rows
            members += map(Trial.view, [trial, *again], share * seen / seen.sum()) if share else []
        return Blend(trials, weights, shares, members)
