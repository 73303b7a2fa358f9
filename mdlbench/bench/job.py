"""A job is the repeats of one setting, or a share of them. A team is jobs that run together, on the same draws."""

import logging
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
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

_SECONDS_A_CHUNK = 2
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    setting: store.Setting
    repeats: range
    planned: int  # the setting's repeats in all. They choose the back end, so that shards and resuming change no digit
    out: Path
    origin: Origin
    shares_draws: bool = False  # whether drawing its data is a large part of its time
    measures: dict[str, tuple[str, dict[str, Any]]] = field(default_factory=dict)  # each added one's version and config
    choices: dict[int, Chosen] = field(default_factory=dict)  # by repeat, if each had a search of its own

    @property
    def folders(self) -> dict[str | None, Path]:
        """Where each added measure is kept, and under None all else. So adding one later changes nothing stored."""
        folders: dict[str | None, Path] = {
            name: store.measure_folder(self.out, name, version, self.setting.key)
            for name, (version, _) in self.measures.items()
        }
        return folders | {None: self.setting.folder(self.out)}

    @property
    def missing(self) -> list[range]:
        return store.missing_in_any(self.folders.values(), self.repeats)

    @property
    def picture(self) -> PictureFile:
        return PictureFile(self.setting.folder(self.out) / "picture.json", is_public(self.setting.dataset_config))

    def open_source(self) -> Source:
        with warnings.catch_warnings(action="ignore", category=DataWarning), chdir(self.origin.cwd):
            return open_source(self.setting.dataset_config)  # whose warnings the command has shown

    def __str__(self) -> str:
        setting = self.setting
        model = f"{setting.model} {shape_text(setting.layers)}".strip()
        return f"{model} on {setting.dataset} ({setting.n_train} training rows)"


def _write(job: Job, first: int, records: Sequence[pd.DataFrame]) -> None:
    frame, done = pd.concat(records, ignore_index=True), range(first, first + sum(map(len, records)))
    added = {name: [name, f"{name}_error"] for name in job.measures}
    others = frame.columns.difference([*store.TEXTS, *store.MEASURES, *chain(*added.values())])
    frame = frame.assign(repeat=done)[frame["status"] != UNFINISHED]
    for name, folder in job.folders.items():
        if name is None:
            own = frame.filter(["repeat", *store.TEXTS]).join(
                frame.reindex(columns=[*store.MEASURES, *others]).astype(float)
            )
        else:
            own = frame.reindex(columns=["repeat", "status", *added[name]])
            own["status"] = own["status"].where(own[f"{name}_error"].isna(), "error")
        gaps = store.missing_ranges(folder, done)
        store.write_chunks(folder, own[own["repeat"].isin(list(chain(*gaps)))], setting=asdict(job.setting))
    job_log.info("%s: repeats %d to %d are done, and %d failed", job, first, done[-1], (frame["status"] != "ok").sum())


@contextmanager
def _noting(failures: dict[int, str], *members: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.debug("A job failed", exc_info=True)
        failures |= {member: failures.get(member, describe_error(error)) for member in members}


def run_team(team: Sequence[Job]) -> dict[int, str]:
    """Do the missing repeats of jobs that have the same data, seed and gaps. Returns why any failed, by place."""
    work = partial(_run_together, team)
    for job in team:
        work = partial(job.origin.run, work)
    return work()


def _run_together(team: Sequence[Job]) -> dict[int, str]:
    failures: dict[int, str] = {}
    unfinished: dict[int, str] = {}
    evaluators: dict[int, Evaluator] = {}

    def evaluate(numbers: range) -> tuple[int, dict[int, pd.DataFrame]]:
        repeats, records = Repeats(source.draw, team[0].setting.seed, numbers, team[0].setting.splitting), {}
        for i in sorted(evaluators.keys() - failures.keys()):
            with _noting(failures, i):
                records[i] = evaluators[i](repeats, None if numbers.start else team[i].picture)
                for message in records[i]["message"][records[i]["status"] == UNFINISHED][:1]:
                    unfinished[i] = f"{message} (not stored: the same command tries again)"
        return numbers.stop, records

    with _noting(failures, *range(len(team))):
        source = team[0].open_source()
        for i, job in enumerate(team):
            with _noting(failures, i):
                measures = [*usual_measures(), *(Measure(name, own) for name, (_, own) in job.measures.items())]
                evaluators[i] = Evaluator(job.setting, source.example, measures, job.planned, job.choices)
        size = min((each.size for each in evaluators.values()), default=0)
        for gap in team[0].missing if size else ():
            batches = [gap[start : start + size] for start in range(0, len(gap), size)]
            first, done, written = gap.start, [], time.monotonic()
            # The first batch compiles, alone. A batch's arithmetic leaves Python free, so the others run in threads.
            others = (numpy_backend.each if size > 1 else map)(evaluate, batches[1:])
            for end, records in chain([evaluate(batches[0])], others):
                done.append(records)
                if end == gap.stop or time.monotonic() - written > _SECONDS_A_CHUNK * len(team):
                    for i in set(records).intersection(*done):
                        _write(team[i], first, [each[i] for each in done])
                    first, done, written = end, [], time.monotonic()
    return unfinished | failures
