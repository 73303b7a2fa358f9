"""Running jobs, and storing their results as they come.

A *job* is the repeats of one setting, or a shard of them. A *team* is some jobs with the same dataset, seed and missing
repeats. They run in one process, so that each repeat's data are drawn once for all of them.
"""

import logging
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from mdlbench.arrays import numpy_backend
from mdlbench.bench import store
from mdlbench.bench.evaluate import UNFINISHED, Evaluator
from mdlbench.bench.job_folder import Origin, job_log
from mdlbench.bench.measuring import Measure, usual_measures
from mdlbench.bench.tuning import Chosen
from mdlbench.datasets.sample import Repeats
from mdlbench.datasets.source import Source, is_public, open_source
from mdlbench.engine.shapes import shape_text
from mdlbench.errors import DataWarning, describe_error
from mdlbench.plots.picture import PictureFile

_SECONDS_BETWEEN_WRITES = 2  # for each job of a team
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    setting: store.Setting
    repeats: range
    # The setting's repeats in all shards. This chooses the back end, so that sharding and resuming change no digit.
    planned: int
    out: Path
    origin: Origin
    shares_draws: bool = False  # whether drawing its data takes so much of its time that it should join a team
    measures: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)  # each added one's version and config
    choices: dict[int, Chosen] = field(default_factory=dict)  # by repeat, if a sweeper searched each repeat separately

    @property
    def folders(self) -> dict[str | None, Path]:
        """The folder of each added measure, by its name, and under None the folder of all other results.

        Keeping them apart lets a later command add a measure without changing what is stored.
        """
        folders: dict[str | None, Path] = {
            name: store.measure_folder(self.out, name, version, self.setting.key)
            for name, (version, _) in self.measures.items()
        }
        return folders | {None: self.setting.folder(self.out)}

    @property
    def missing(self) -> list[range]:
        """The repeats that any of its folders lacks. Each access reads the store again."""
        return store.missing_in_any(self.folders.values(), self.repeats)

    @property
    def picture(self) -> PictureFile:
        return PictureFile(self.setting.folder(self.out) / "picture.json", is_public(self.setting.dataset_config))

    def open_source(self) -> Source:
        """Open the dataset quietly: the command has already shown its warnings."""
        with warnings.catch_warnings(action="ignore", category=DataWarning), chdir(self.origin.cwd):
            return open_source(self.setting.dataset_config)

    def __str__(self) -> str:
        setting = self.setting
        model = f"{setting.model} {shape_text(setting.layers)}".strip()
        size = f" ({setting.n_train} training rows)" if setting.task == "bench" else ""
        return f"{model} on {setting.dataset}{size}"


class _Splits:
    """What the jobs of a team share in `task=bench`: a dataset, and its splits."""

    def __init__(self, job: Job) -> None:
        self.setting = job.setting
        self.source = job.open_source()

    def draw(self, numbers: range) -> Repeats:
        return Repeats(self.source.draw, self.setting.seed, numbers, self.setting.splitting)

    def evaluator(self, job: Job) -> Evaluator:
        added = [Measure(name, config) for name, (_, config) in job.measures.items()]
        return Evaluator(job.setting, self.source.example, [*usual_measures(), *added], job.planned, job.choices)


def _open_shared(job: Job) -> Any:
    if job.setting.task == "inference":  # imported only when needed, as it loads JAX
        return import_module("mdlbench.bench.posteriors").Seeds(job)
    return _Splits(job)


def _main_columns(records: pd.DataFrame, added: Iterable[str]) -> pd.DataFrame:
    """Return what goes in the setting's folder: all but the `added` measures."""
    added_columns = [column for name in added for column in (name, f"{name}_error")]
    extra_columns = records.columns.difference(["repeat", *store.TEXTS, *store.MEASURES, *added_columns])
    texts = records.filter(["repeat", *store.TEXTS])
    numbers = records.reindex(columns=[*store.MEASURES, *extra_columns]).astype(float)
    return texts.join(numbers)


def _measure_columns(records: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return what goes in an added measure's folder. Its status is an error also where only the measure failed."""
    columns = records.reindex(columns=["repeat", "status", name, f"{name}_error"])
    columns["status"] = columns["status"].where(columns[f"{name}_error"].isna(), "error")
    return columns


def _store(job: Job, repeats: range, batches: Sequence[pd.DataFrame]) -> None:
    """Store the records of consecutive batches, in each of the job's folders that lacks them."""
    records = pd.concat(batches, ignore_index=True).assign(repeat=repeats)
    records = records[records["status"] != UNFINISHED]
    for name, folder in job.folders.items():
        columns = _main_columns(records, job.measures) if name is None else _measure_columns(records, name)
        missing = list(chain.from_iterable(store.missing_ranges(folder, repeats)))
        store.write_chunks(folder, columns[columns["repeat"].isin(missing)], setting=job.setting.described)
    failed = (records["status"] != "ok").sum()
    job_log.info("%s: repeats %d to %d are done, and %d failed", job, repeats[0], repeats[-1], failed)


class _TeamRun:
    """The work of one team. A *member* is a job's position in the team."""

    def __init__(self, team: Sequence[Job]) -> None:
        self.team = team
        self.evaluators: dict[int, Evaluator] = {}
        self.failures: dict[int, str] = {}  # why a member stopped
        self.unfinished: dict[int, str] = {}  # why a member left some repeats for the next command

    def run(self) -> dict[int, str]:
        with self._recording_failure(*range(len(self.team))):
            shared = _open_shared(self.team[0])
            for member, job in enumerate(self.team):
                with self._recording_failure(member):
                    self.evaluators[member] = shared.evaluator(job)
            if self.evaluators:
                for missing in self.team[0].missing:
                    self._run_repeats(shared.draw, missing)
        return self.unfinished | self.failures

    @contextmanager
    def _recording_failure(self, *members: int) -> Iterator[None]:
        """Catch an exception, and record it for each of these members that has not failed already."""
        try:
            yield
        except Exception as error:
            _log.debug("A job failed", exc_info=True)
            for member in members:
                self.failures.setdefault(member, describe_error(error))

    def _evaluate(self, draw: Callable[[range], Repeats], numbers: range) -> dict[int, pd.DataFrame]:
        """Draw one batch of repeats, and return the records of each member that has not failed."""
        repeats = draw(numbers)
        records = {}
        for member in sorted(self.evaluators.keys() - self.failures.keys()):
            with self._recording_failure(member):
                picture = self.team[member].picture if numbers.start == 0 else None
                batch = self.evaluators[member](repeats, picture)
                records[member] = batch
                reasons = batch.loc[batch["status"] == UNFINISHED, "message"]
                if len(reasons):
                    self.unfinished[member] = f"{reasons.iloc[0]} (not stored: the same command tries again)"
        return records

    def _run_repeats(self, draw: Callable[[range], Repeats], repeats: range) -> None:
        """Evaluate consecutive repeats in batches, and store the results every few seconds."""
        size = min(evaluator.size for evaluator in self.evaluators.values())
        batches = [repeats[start : start + size] for start in range(0, len(repeats), size)]
        evaluate = partial(self._evaluate, draw)
        first_unstored = repeats.start
        unstored = []
        stored_at = time.monotonic()
        # The first batch runs alone, as it compiles. A batch's arithmetic releases the GIL, so the rest use threads.
        later = (numpy_backend.each if size > 1 else map)(evaluate, batches[1:])
        for batch, records in zip(batches, chain([evaluate(batches[0])], later), strict=True):
            unstored.append(records)
            is_due = time.monotonic() - stored_at > _SECONDS_BETWEEN_WRITES * len(self.team)
            if is_due or batch.stop == repeats.stop:
                self._store_batches(range(first_unstored, batch.stop), unstored)
                first_unstored = batch.stop
                unstored = []
                stored_at = time.monotonic()

    def _store_batches(self, repeats: range, batches: Sequence[dict[int, pd.DataFrame]]) -> None:
        """Store the results of the members that completed all of these batches."""
        for member, job in enumerate(self.team):
            if all(member in records for records in batches):
                _store(job, repeats, [records[member] for records in batches])


def run_team(team: Sequence[Job]) -> dict[int, str]:
    """Do a team's missing repeats. Return why any job failed, by its position in the team."""
    work = _TeamRun(team).run
    for job in team:  # nest the work in a Hydra job for each, so that each gets its folder and its log
        work = partial(job.origin.run, work)
    return work()
