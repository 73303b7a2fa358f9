"""A job is the repeats of one setting, or a share of them. A team is jobs that run together, on the same draws."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

import pandas as pd

from mdlbench.bench import store
from mdlbench.bench.evaluate import UNFINISHED, Evaluator
from mdlbench.bench.models import model_maker
from mdlbench.datasets.sample import Repeats
from mdlbench.datasets.source import open_source
from mdlbench.errors import DataWarning, describe_error
from mdlbench.network import numpy_backend
from mdlbench.network.shapes import shape_text

_SECONDS_A_CHUNK = 2
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    setting: store.Setting
    repeats: range
    planned: int  # the setting's repeats in all. They choose the back end, so that shards and resuming change no digit
    out: Path
    import_paths: tuple[str, ...] = ()
    shares_draws: bool = False  # whether drawing its data is a large part of its time

    @property
    def missing(self) -> list[range]:
        return store.missing_ranges(self.setting.folder(self.out), self.repeats)

    def __str__(self) -> str:
        setting = self.setting
        model = f"{setting.model} {shape_text(setting.layers)}".strip()
        return f"{model} on {setting.dataset} ({setting.n_train} training rows)"


def _write(job: Job, first: int, records: Sequence[pd.DataFrame]) -> None:
    frame = pd.concat(records, ignore_index=True)
    measures = [*store.MEASURES, *sorted(set(frame.columns) - {"status", "message", *store.MEASURES})]
    frame = frame[["status", "message"]].join(frame.reindex(columns=measures).astype(float))
    frame.insert(0, "repeat", range(first, first + len(frame)))
    store.write_chunks(job.setting.folder(job.out), frame[frame["status"] != UNFINISHED], setting=asdict(job.setting))


@contextmanager
def _noting(failures: dict[int, str], *members: int) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _log.debug("A job failed", exc_info=True)
        failures |= {member: failures.get(member, describe_error(error)) for member in members}


def run_team(team: Sequence[Job]) -> dict[int, str]:
    """Do the missing repeats of jobs that have the same data, seed and gaps. Returns why any failed, by place."""
    sys.path.extend(path for path in team[0].import_paths if path not in sys.path)
    failures: dict[int, str] = {}
    unfinished: dict[int, str] = {}
    evaluators: dict[int, Evaluator] = {}

    def evaluate(numbers: range) -> tuple[int, dict[int, pd.DataFrame]]:
        repeats, records = Repeats(source.draw, team[0].setting.seed, numbers), {}
        for i in sorted(evaluators.keys() - failures.keys()):
            with _noting(failures, i):
                picture = None if numbers.start else team[i].setting.folder(team[i].out) / "picture.json"
                records[i] = evaluators[i](repeats, picture)
                for message in records[i]["message"][records[i]["status"] == UNFINISHED][:1]:
                    unfinished[i] = f"{message} (not stored: the same command tries again)"
        return numbers.stop, records

    with _noting(failures, *range(len(team))):
        with warnings.catch_warnings(action="ignore", category=DataWarning):  # the command has shown them
            source = open_source(team[0].setting.dataset_config)
        for i, job in enumerate(team):
            with _noting(failures, i):
                setting = job.setting
                make_model = model_maker(setting.model_config, source.example, not setting.clusters_only)
                evaluators[i] = Evaluator(make_model, source.example, setting.n_train, len(setting.layers), job.planned)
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
