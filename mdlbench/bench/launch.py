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

from mdlbench import progress
from mdlbench.bench import configs
from mdlbench.bench.cluster import on_cluster
from mdlbench.bench.job import Job, run_team
from mdlbench.bench.job_folder import hydra_context
from mdlbench.bench.lifeline import Lifeline
from mdlbench.errors import describe_error

_LARGEST_TEAM = 8  # a team keeps all its jobs' compiled programs in memory at once
_log = logging.getLogger(__name__)
Team = list[Job]
Outcomes = list[tuple[Team, dict[int, str]]]  # each team, with why any of its jobs failed, by position in the team


def _teams(jobs: Sequence[Job]) -> list[Team]:
    """Group the jobs that can share their draws. The largest teams come first, so that none runs alone at the end."""
    groups: dict[object, Team] = {}
    for job in jobs:
        draws = job.setting.dataset_config, job.setting.seed, job.setting.split, job.missing
        key = repr(draws) if job.shares_draws else id(job)
        groups.setdefault(key, []).append(job)
    # Sharing saves work, but is not worth leaving most cores idle.
    sharing = sum(job.shares_draws for job in jobs)
    size = min(max(2 * sharing // cpu_count(), 1), _LARGEST_TEAM)
    teams = [group[first : first + size] for group in groups.values() for first in range(0, len(group), size)]
    return sorted(teams, key=len, reverse=True)


def _work(teams: Sequence[Team], threads: int | None, lifeline: Lifeline, config: DictConfig) -> dict[int, str]:
    """The task of a launcher's worker: run the team whose number is `config.job`."""
    lifeline.hold()
    if threads:  # joblib limits BLAS and OpenMP in its workers, but knows nothing of XLA's pool
        os.environ.setdefault("PJRT_NPROC", str(threads))
    return run_team(teams[config.job])


@contextmanager
def _progress(jobs: Sequence[Job]) -> Iterator[None]:
    """A bar that watches the store, and so works wherever the jobs run."""
    total = sum(len(job.repeats) for job in jobs)
    finished = threading.Event()
    unfinished = list(jobs)

    def stored() -> int:
        left = [(job, sum(map(len, job.missing))) for job in unfinished]
        unfinished[:] = [job for job, count in left if count]
        return total - sum(count for _, count in left)

    with progress.step("Fitting", total, "fits") as step:
        step.done = step.done_before = stored()

        def watch() -> None:
            while not finished.wait(1):
                step.done = stored()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            finished.set()
            watcher.join()
            step.done = stored()


def _through_hydra(teams: Sequence[Team], hydra: DictConfig) -> list[dict[int, str]]:
    """Run each team as a job of the configured launcher, and return each team's failures."""
    threads = max(cpu_count() // hydra.launcher.n_jobs, 1) if "n_jobs" in hydra.launcher else None
    config = configs.compose({"hydra.sweep.dir": configs.quoted(str(teams[0][0].out))}, "launch")
    config.hydra.launcher = OmegaConf.to_container(hydra.launcher, resolve=True)
    work = partial(_work, teams, threads, Lifeline.to_this_process())
    launcher = Plugins.instance().instantiate_launcher(hydra_context(config), work, config)
    overrides = [[f"job={number}"] for number in range(len(teams))]
    with progress.step("in workers, which may first compile"):
        return [result.return_value for result in launcher.launch(overrides, initial_job_idx=0)]


def _died(error: BaseException) -> dict[int, str]:
    """Return the failures of a team of one job, whose process died."""
    return {0: f"Its process died ({describe_error(error).splitlines()[0]})"}


def _through_submitit(teams: Sequence[Team], hydra: DictConfig) -> Outcomes:
    """Run the teams on a cluster. If a team's process dies, submit its unfinished jobs again, in a process each."""
    outcomes: Outcomes = []
    while teams:
        retried: list[Team] = []
        for team, outcome in zip(teams, on_cluster(run_team, teams, hydra), strict=True):
            if not isinstance(outcome, Exception):
                outcomes.append((team, outcome))
            elif len(team) == 1:
                outcomes.append((team, _died(outcome)))
            else:
                retried += [[job] for job in team if job.missing]
        teams = retried
    return outcomes


def _run_alone(job: Job, hydra: DictConfig) -> dict[int, str]:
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
        return [([job], _run_alone(job, hydra)) for team in teams for job in team]


def _user_chose_launcher(hydra: DictConfig) -> bool:
    """Whether the launcher is not the default, or the command line sets any of its options."""
    is_default = hydra.runtime.choices["hydra/launcher"] == "joblib"
    return not is_default or any("launcher" in override for override in hydra.overrides.hydra)


def launch(jobs: Sequence[Job], hydra: DictConfig) -> list[tuple[Job, str]]:
    """Do the missing work, and return the jobs that failed, with why."""
    teams = _teams([job for job in jobs if job.missing])
    with _progress(jobs):
        if not teams:
            outcomes = []
        elif len(_teams(jobs)) == 1 and not _user_chose_launcher(hydra):  # one team is not worth starting a worker
            outcomes = [(team, run_team(team)) for team in teams]
        elif "submitit" in hydra.launcher._target_:
            outcomes = _through_submitit(teams, hydra)
        else:
            outcomes = _in_a_pool(teams, hydra)
    return [(team[member], reason) for team, failures in outcomes for member, reason in failures.items()]
