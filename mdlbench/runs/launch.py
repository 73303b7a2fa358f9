"""Running jobs through a Hydra launcher, so that no failure costs another job its results."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hydra.core.global_hydra import GlobalHydra
from joblib import cpu_count
from omegaconf import DictConfig
from tqdm import tqdm

from mdlbench.errors import describe_error
from mdlbench.runs.job import Job, run_job

_log = logging.getLogger(__name__)


def _attempt(job: Job) -> str | None:
    """Run a job, and return why it failed, if it did."""
    try:
        run_job(job)
    except Exception as error:
        _log.debug("A job failed", exc_info=True)
        return describe_error(error)
    return None


def _work(jobs: Sequence[Job], threads: int | None, config: DictConfig) -> str | None:
    if threads:  # joblib limits BLAS and OpenMP in its workers, but knows nothing of XLA's pool
        os.environ.setdefault("PJRT_NPROC", str(threads))
    return _attempt(jobs[config.job])


@contextmanager
def _progress(jobs: Sequence[Job]) -> Iterator[None]:
    """A bar that watches the store, and so works wherever the jobs run."""
    total, finished, unfinished = sum(len(job.repeats) for job in jobs), threading.Event(), list(jobs)

    def stored() -> int:
        left = [(job, sum(map(len, job.missing))) for job in unfinished]
        unfinished[:] = [job for job, count in left if count]
        return total - sum(count for _, count in left)

    with tqdm(total=total, initial=stored(), unit="fit", desc="Fitting", smoothing=0) as bar:

        def watch() -> None:
            while not finished.wait(1):
                bar.update(stored() - bar.n)

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
            bar.update(stored() - bar.n)


def _through_hydra(jobs: Sequence[Job], overrides: Sequence[str]) -> list[str | None]:
    options = dict(override.partition("=")[::2] for override in overrides)
    threads = None
    if options["hydra/launcher"] == "joblib":
        workers = int(options.get("hydra.launcher.n_jobs", -1))
        threads = max(cpu_count() // workers, 1)
    folder = str(jobs[0].out / "launcher").replace("'", "\\'")
    hydra = GlobalHydra.instance().hydra
    assert hydra is not None
    batches = hydra.multirun(
        "launch",
        partial(_work, jobs, threads),
        [f"job=range({len(jobs)})", f"hydra.sweep.dir='{folder}'", *overrides],
        with_log_configuration=False,
    )
    return [result.return_value for batch in batches for result in batch]


def _isolated(job: Job, overrides: Sequence[str]) -> str | None:
    try:
        return _through_hydra([job], overrides)[0] if job.missing else None
    except Exception as error:
        return f"Its process died ({describe_error(error).splitlines()[0]})"


def launch(jobs: Sequence[Job], overrides: Sequence[str]) -> list[tuple[Job, str]]:
    """Do the missing work, and return the jobs that failed, with why. `overrides` are Hydra's own keys."""
    pending = [job for job in jobs if job.missing]
    chosen = any(override.startswith("hydra/launcher=") for override in overrides)
    with _progress(jobs):
        if not pending or (len(jobs) == 1 and not overrides):
            outcomes = list(map(_attempt, pending))
        else:
            overrides = overrides if chosen else ["hydra/launcher=joblib", *overrides]
            try:
                outcomes = _through_hydra(pending, overrides)
            except Exception:
                # A dying worker takes its pool with it. Alone, each job can only harm itself.
                _log.debug("The sweep was interrupted", exc_info=True)
                outcomes = [_isolated(job, overrides) for job in pending]
    return [(job, outcome) for job, outcome in zip(pending, outcomes, strict=True) if outcome]
