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

from mdlbench.bench.job import Job, run_team
from mdlbench.errors import describe_error

_LARGEST_TEAM = 8  # all of whose compiled programs are kept at once
_log = logging.getLogger(__name__)
Team = list[Job]


def _teams(jobs: Sequence[Job]) -> list[Team]:
    """The largest first, so that none is left to run alone at the end."""
    alike: dict[object, Team] = {}
    for job in jobs:
        key = repr((job.setting.dataset_config, job.setting.seed, job.missing)) if job.shares_draws else id(job)
        alike.setdefault(key, []).append(job)
    # Sharing saves work, but is not worth leaving most cores idle.
    size = min(max(2 * sum(job.shares_draws for job in jobs) // cpu_count(), 1), _LARGEST_TEAM)
    teams = [same[first : first + size] for same in alike.values() for first in range(0, len(same), size)]
    return sorted(teams, key=len, reverse=True)


def _work(teams: Sequence[Team], threads: int | None, config: DictConfig) -> dict[int, str]:
    if threads:  # joblib limits BLAS and OpenMP in its workers, but knows nothing of XLA's pool
        os.environ.setdefault("PJRT_NPROC", str(threads))
    return run_team(teams[config.job])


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


def _through_hydra(teams: Sequence[Team], overrides: Sequence[str]) -> list[dict[int, str]]:
    options = dict(override.partition("=")[::2] for override in overrides)
    threads = None
    if options["hydra/launcher"] == "joblib":
        workers = int(options.get("hydra.launcher.n_jobs", -1))
        threads = max(cpu_count() // workers, 1)
    folder = str(teams[0][0].out / "launcher").replace("'", "\\'")
    hydra = GlobalHydra.instance().hydra
    assert hydra is not None
    batches = hydra.multirun(
        "launch",
        partial(_work, teams, threads),
        [f"job=range({len(teams)})", f"hydra.sweep.dir='{folder}'", *overrides],
        with_log_configuration=False,
    )
    return [result.return_value for batch in batches for result in batch]


def _isolated(job: Job, overrides: Sequence[str]) -> dict[int, str]:
    try:
        return _through_hydra([[job]], overrides)[0] if job.missing else {}
    except Exception as error:
        return {0: f"Its process died ({describe_error(error).splitlines()[0]})"}


def launch(jobs: Sequence[Job], overrides: Sequence[str]) -> list[tuple[Job, str]]:
    """Do the missing work, and return the jobs that failed, with why. `overrides` are Hydra's own keys."""
    teams = _teams([job for job in jobs if job.missing])
    chosen = any(override.startswith("hydra/launcher=") for override in overrides)
    with _progress(jobs):
        if not teams or (len(_teams(jobs)) == 1 and not overrides):
            outcomes = list(map(run_team, teams))
        else:
            overrides = overrides if chosen else ["hydra/launcher=joblib", *overrides]
            try:
                outcomes = _through_hydra(teams, overrides)
            except Exception:
                # A dying worker takes its pool with it. Alone, each job can only harm itself.
                _log.debug("The sweep was interrupted", exc_info=True)
                teams = [[job] for team in teams for job in team]
                outcomes = [_isolated(job, overrides) for (job,) in teams]
    return [(team[i], why) for team, failures in zip(teams, outcomes, strict=True) for i, why in failures.items()]
