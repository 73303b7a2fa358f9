"""Running jobs through a Hydra launcher, so that no failure costs another job its results."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from hydra.core.plugins import Plugins
from joblib import cpu_count
from omegaconf import DictConfig, OmegaConf
from tqdm import tqdm

from mdlbench.bench import configs
from mdlbench.bench.cluster import on_cluster
from mdlbench.bench.job import Job, run_team
from mdlbench.bench.job_folder import hydra_context
from mdlbench.bench.lifeline import Lifeline
from mdlbench.errors import describe_error

_LARGEST_TEAM = 8  # all of whose compiled programs are kept at once
_log = logging.getLogger(__name__)
Team = list[Job]
Outcomes = list[tuple[Team, dict[int, str]]]  # why any job of each team failed, by its place


def _teams(jobs: Sequence[Job]) -> list[Team]:
    """The largest first, so that none is left to run alone at the end."""
    alike: dict[object, Team] = {}
    for job in jobs:
        draws = job.setting.dataset_config, job.setting.seed, job.setting.split, job.missing
        alike.setdefault(repr(draws) if job.shares_draws else id(job), []).append(job)
    # Sharing saves work, but is not worth leaving most cores idle.
    size = min(max(2 * sum(job.shares_draws for job in jobs) // cpu_count(), 1), _LARGEST_TEAM)
    teams = [same[first : first + size] for same in alike.values() for first in range(0, len(same), size)]
    return sorted(teams, key=len, reverse=True)


def _work(teams: Sequence[Team], threads: int | None, lifeline: Lifeline, config: DictConfig) -> dict[int, str]:
    lifeline.hold()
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


def _through_hydra(teams: Sequence[Team], hydra: DictConfig) -> list[dict[int, str]]:
    threads = max(cpu_count() // hydra.launcher.n_jobs, 1) if "n_jobs" in hydra.launcher else None
    config = configs.compose({"hydra.sweep.dir": configs.quoted(str(teams[0][0].out))}, "launch")
    config.hydra.launcher = OmegaConf.to_container(hydra.launcher, resolve=True)
    work = partial(_work, teams, threads, Lifeline.to_this_process())
    launcher = Plugins.instance().instantiate_launcher(hydra_context(config), work, config)
    return [result.return_value for result in launcher.launch([[f"job={i}"] for i in range(len(teams))], 0)]


def _died(error: BaseException) -> dict[int, str]:
    return {0: f"Its process died ({describe_error(error).splitlines()[0]})"}


def _through_submitit(teams: Sequence[Team], hydra: DictConfig) -> Outcomes:
    """If a team's process dies, its unfinished jobs are submitted again, together, each in a process of its own."""
    outcomes: Outcomes = []
    while teams:
        ended, teams = zip(teams, on_cluster(run_team, teams, hydra), strict=True), []
        for team, outcome in ended:
            if isinstance(outcome, Exception) and len(team) > 1:
                teams += [[job] for job in team if job.missing]
            else:
                outcomes.append((team, _died(outcome) if isinstance(outcome, Exception) else outcome))
    return outcomes


def _isolated(job: Job, hydra: DictConfig) -> dict[int, str]:
    try:
        return _through_hydra([[job]], hydra)[0] if job.missing else {}
    except Exception as error:
        return _died(error)


def _in_a_pool(teams: Sequence[Team], hydra: DictConfig) -> Outcomes:
    try:
        return list(zip(teams, _through_hydra(teams, hydra), strict=True))
    except Exception:
        # A dying worker takes its pool with it. Alone, each job can only harm itself.
        _log.debug("The sweep was interrupted", exc_info=True)
        return [([job], _isolated(job, hydra)) for team in teams for job in team]


def launch(jobs: Sequence[Job], hydra: DictConfig) -> list[tuple[Job, str]]:
    """Do the missing work, and return the jobs that failed, with why."""
    teams, launcher = _teams([job for job in jobs if job.missing]), hydra.runtime.choices["hydra/launcher"]
    asked = launcher != "joblib" or any("launcher" in word for word in hydra.overrides.hydra)
    with _progress(jobs):
        if not teams or (len(_teams(jobs)) == 1 and not asked):
            outcomes = [(team, run_team(team)) for team in teams]
        else:
            outcomes = (_through_submitit if "submitit" in hydra.launcher._target_ else _in_a_pool)(teams, hydra)
    return [(team[i], why) for team, failures in outcomes for i, why in failures.items()]
