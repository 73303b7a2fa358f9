"""One job: the repeats of one setting, or a share of them, that are not stored yet."""

import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from mdlbench import store
from mdlbench.datasets.sample import split
from mdlbench.datasets.source import open_source
from mdlbench.runs.models import model_maker
from mdlbench.shapes import shape_text

_SECONDS_A_CHUNK = 2


@dataclass(frozen=True)
class Job:
    setting: store.Setting
    repeats: range
    out: Path
    import_paths: tuple[str, ...] = ()

    @property
    def missing(self) -> list[range]:
        return store.missing_ranges(self.setting.folder(self.out), self.repeats)

    def __str__(self) -> str:
        setting = self.setting
        model = f"{setting.model} {shape_text(setting.layers)}".strip()
        return f"{model} on {setting.dataset} ({setting.n_train} training rows)"


def _write(job: Job, first: int, records: list[dict[str, Any]]) -> None:
    frame = pd.DataFrame(records)
    measures = [*store.MEASURES, *sorted(set(frame.columns) - {"status", "message", *store.MEASURES})]
    frame = frame[["status", "message"]].join(frame.reindex(columns=measures).astype(float))
    frame.insert(0, "repeat", range(first, first + len(frame)))
    store.write_chunk(job.out, job.setting, frame)


def run_job(job: Job) -> None:
    from mdlbench.runs.evaluate import Evaluator  # only a worker needs JAX

    sys.path.extend(path for path in job.import_paths if path not in sys.path)
    setting = job.setting
    source = open_source(setting.dataset_config)
    make_model = model_maker(setting.model_config, source.example)
    evaluate = Evaluator(make_model, source.example, setting.n_train, len(setting.layers))
    for gap in job.missing:
        first, records, written = gap.start, [], time.monotonic()
        for start in gap[:: evaluate.size]:
            repeats = range(start, min(start + evaluate.size, gap.stop))
            splits = [split(source.draw, setting.n_train, setting.seed, repeat) for repeat in repeats]
            records += evaluate(splits, None if start else setting.folder(job.out) / "picture.json")
            if repeats.stop == gap.stop or time.monotonic() - written > _SECONDS_A_CHUNK:
                _write(job, first, records)
                first, records, written = repeats.stop, [], time.monotonic()
