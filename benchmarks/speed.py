"""Speed beside other libraries, each in fresh processes, and memory as rows grow."""

import json
import platform
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from joblib import cpu_count
from omegaconf import DictConfig

from mdlbench import progress
from mdlbench.bench import store
from mdlbench.errors import check_choice

from . import cold, waits
from .contenders import FITTERS
from .long_tables import CONVERGING
from .workloads import CSV, GAPPY, LARGE, OVERLAPPING, SCALING, SMALL, STREAMED

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")
_OUR_SMALL_FITS, _PEERS_SMALL_FITS = 8192, 100
_WHOLE_FIT, _SWEPT, _SWEEP_REPEATS, _SHAPES = "16", "iris", 10**5, 200
_PER_REPEAT = {"small": "a fit", "sweep": "a repeat of a whole sweep", "draws": "drawing a repeat"}
_COLUMNS = ["case", "library", "setup", "seconds", "compile_seconds", "train_nll", "share_of_peak"]
_OTHER_CASES = ("first", "toy", "sweep", "draws", "gaps", "read", "shapes", "scaling")
_LONG_CASES = ("converge", "stream", "processes")


class Timing(NamedTuple):
    library: str
    work: str
    name: str
    size: int
    processes: int
    threads: int


def _run(trial: Timing) -> dict[str, dict[str, float]]:
    """The slowest process's measurements, with the time of a repeat shared among all that ran at once."""
    environment = cold.own_environment() | dict.fromkeys(_THREAD_SETTINGS, str(trial.threads))
    command = [sys.executable, "-m", f"{__package__}.trial"]
    pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as stack:
        workers = [
            stack.enter_context(
                subprocess.Popen([*command, json.dumps([*trial[:4], index])], env=environment, text=True, **pipes)
            )
            for index in range(trial.processes)
        ]
        if trial.work in (*_PER_REPEAT, "processes"):
            ready = [worker for worker in workers if worker.stdout and "ready\n" in worker.stdout]
            for worker in ready:
                print(file=worker.stdin, flush=True)
        outputs = [worker.communicate() for worker in workers]
    for worker, (_, errors) in zip(workers, outputs, strict=True):
        if worker.returncode:
            raise RuntimeError((errors.strip().splitlines() or [f"exit status {worker.returncode}"])[-1][:120])
    results = [json.loads(printed.splitlines()[-1]) for printed, _ in outputs]
    slowest = max(results, key=lambda result: sum(part["seconds"] for part in result.values()))
    sharing = trial.processes if trial.work in _PER_REPEAT else 1
    return {part: {**found, "seconds": found["seconds"] / sharing} for part, found in slowest.items()}


def _trials(cases: list[str], peers: list[str], scale: float) -> Iterator[Timing]:
    cores = cpu_count()
    for name in cases:
        if name in SMALL:
            for library in ("mdlbench", *peers):
                fits = max(int(scale * (_OUR_SMALL_FITS if library == "mdlbench" else _PEERS_SMALL_FITS)), 2)
                # A tiny fit has no use for threads: a process for each core is every library's best.
                yield Timing(library, "small", name, fits, cores, 1)
        elif name == "sweep":
            yield Timing("sklearn", name, _SWEPT, max(int(scale * 10 * _PEERS_SMALL_FITS), 2), cores, 1)
        elif name == "draws":
            yield from (
                Timing("mdlbench", name, data, max(int(scale * 1024), 2), cores, 1) for data in ("blobs", "moons")
            )
        elif name == "gaps":
            yield Timing("mdlbench", name, "", max(int(scale * GAPPY.rows), 100), 1, cores)
        elif name == "read":
            rows = max(int(scale * CSV.rows), 100)
            yield from (Timing(library, name, "", rows, 1, cores) for library in ("mdlbench", "pandas"))
        elif name == "converge":
            rows = max(int(scale * OVERLAPPING.rows), 1000)
            yield from (Timing(library, name, "", rows, 1, cores) for library in CONVERGING)
        elif name in LARGE:
            case = LARGE[name]
            rows = max(int(scale * case.rows), 2 * case.layers[0] * min(case.columns, 64))
            for work in ("iteration", "fit") if name == _WHOLE_FIT else ("iteration",):
                for library in (
                    ("mdlbench", "mdlbench float32", *peers) if work == "iteration" else ("mdlbench", "sklearn")
                ):
                    yield Timing(library, work, name, rows, 1, cores)


def _title(trial: Timing, part: str) -> str:
    if trial.work in _PER_REPEAT:
        return f"{_PER_REPEAT[trial.work]}, {trial.name} {SMALL[trial.name]}"
    if trial.work == "gaps":
        return f"a fit, {trial.size:,} × {GAPPY.columns}, {'10% missing' if part == 'gaps' else part}"
    if trial.work == "read":
        return f"reading a CSV, {trial.size:,} × {CSV.columns}"
    if trial.work == "converge":
        return (
            f"a fit to convergence, {trial.size:,} × {OVERLAPPING.columns}, {OVERLAPPING.layers[0]} overlapping cells"
        )
    case = LARGE[trial.name]
    what = {"iteration": "an iteration", "fit": "a fit of 20 iterations", "score": "score_samples"}[part]
    cells = "diagonal cells" if case.covariance_type == "diag" else "cells"
    return f"{what}, {trial.size:,} × {case.columns}, {case.layers[0]} {cells}"


def _hardware() -> str:
    device = jax.devices()[0].device_kind
    return f"{cpu_count()} cores ({platform.machine()}), JAX device {device}"


def _cold_records(cases: list[str], scale: float) -> Iterator[dict[str, object]]:
    def record(case: str, seconds: float, library: str = "mdlbench") -> dict[str, object]:
        return {"case": case, "library": library, "setup": "from cold", "seconds": seconds}

    for name, (ours, theirs) in cold.first_answers(max(int(9 * scale), 1)).items() if "first" in cases else ():
        case = f"a first answer, 300 × 6, {name}"
        yield from (record(case, ours), record(case, theirs, "sklearn"))
    if "toy" in cases:
        yield record("dataset=toy model=softn", cold.command("dataset=toy", "model=softn"))
    if "sweep" in cases:
        repeats = max(int(scale * _SWEEP_REPEATS), 2)
        seconds = cold.command(f"dataset={_SWEPT}", f"train_size={SMALL[_SWEPT]}", "model=softn", f"repeats={repeats}")
        yield record(_title(Timing("", "sweep", _SWEPT, 0, 0, 0), ""), seconds / repeats)


def _shared(rows: int, count: int) -> Iterator[dict[str, object]]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        team = json.dumps([count, free.getsockname()[1]])
    for work, found in _run(Timing("mdlbench", "processes", team, rows, count, 1)).items():
        yield {"work": work, "rows": rows, "processes": count, "cores": count, **found}


def _stream_records(cases: list[str], scale: float) -> Iterator[dict[str, object]]:
    rows = max(int(scale * STREAMED.rows), 10_000)
    for size in (rows // 10, rows) if "stream" in cases else ():
        found = _run(Timing("mdlbench", "stream", "", size, 1, cpu_count()))["stream"]
        yield {"work": "fit_batches", "rows": size, "processes": 1, "cores": cpu_count(), **found}
    if "processes" in cases:
        runs = [record for _ in range(max(int(3 * scale), 1)) for count in (1, 2) for record in _shared(rows, count)]
        yield from pd.DataFrame(runs).groupby(["work", "processes"], as_index=False).median().to_dict("records")


def run(config: DictConfig, out: Path) -> None:
    study, known = config.speed, [*waits.CASES, *_OTHER_CASES, *_LONG_CASES, *SMALL, *LARGE]
    cases = known if study.cases is None else list(map(str, study.cases))
    for name in cases:
        check_choice("Each of speed.cases", name, known)
    for peer in study.peers:
        check_choice("Each of speed.peers", peer, FITTERS)
    if (names := [name for name in cases if name in waits.CASES]) and len(waited := waits.measured(names, study)):
        store.write_frame(waited, out / "studies" / "waits.parquet", hardware=_hardware())
    with progress.step("Timing whole programs"):
        records, peaks = list(_cold_records(cases, study.scale)), []
    trials = list(_trials(cases, [peer for peer in study.peers if find_spec(peer)], study.scale))
    for trial in progress.counted(trials, "Speed", len(trials), "trials"):
        try:
            parts = _run(trial)
            threads = min(int(found.pop("threads", trial.threads)) for found in parts.values())
            setup = f"{trial.processes} × {threads} threads"
        except RuntimeError as error:
            if trial.library.startswith("mdlbench"):
                raise
            parts, setup = {trial.work: {"seconds": np.nan}}, f"failed: {error}"
        for part, found in parts.items():
            share = np.nan
            if part == "iteration" and trial.library == "mdlbench":
                peaks.append(_run(Timing("mdlbench", "peak", "", 0, 1, cpu_count()))["peak"]["flops"])
                share = LARGE[trial.name].flops(trial.size) / found["seconds"] / peaks[-1]
            records.append(
                {"case": _title(trial, part), "library": trial.library, "setup": setup, **found, "share_of_peak": share}
            )
    if records:
        path = out / "studies" / "speed.parquet"
        frame = pd.DataFrame(records).reindex(columns=_COLUMNS)
        store.write_frame(frame, path, hardware=_hardware(), peak_gflops=max(peaks, default=0) / 1e9)
    if "scaling" in cases:
        sizes = [max(int(study.scale * SCALING.rows * share), 100) for share in (0.1, 1)]
        runs = [_run(Timing("mdlbench", "scaling", "", rows, 1, cpu_count()))["scaling"] for rows in sizes]
        store.write_frame(pd.DataFrame(runs), out / "studies" / "scaling.parquet")
    if streams := list(_stream_records(cases, study.scale)):
        store.write_frame(pd.DataFrame(streams), out / "studies" / "streams.parquet")
    if "shapes" in cases:
        count = 4 * max(int(study.scale * _SHAPES / 4), 1)
        memory = [
            {"backend": backend, "fits": int(fits), "megabytes": found["megabytes"], "mappings": found["mappings"]}
            for backend in ("auto", "jax")
            for fits, found in _run(Timing("mdlbench", "shapes", backend, count, 1, cpu_count())).items()
        ]
        store.write_frame(pd.DataFrame(memory), out / "studies" / "memory.parquet")
