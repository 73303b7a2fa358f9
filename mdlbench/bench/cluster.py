"""Slurm arrays, with the options of Hydra's submitit launchers.

submitit submits the jobs, runs them, requeues them and returns their results. This module adds what it lacks:

- It does not split an array that is larger than the cluster's `MaxArraySize`.
- It learns that a job died only from Slurm's accounting. On a cluster without that, it waits for ever.
- It cancels one job for each call of `scancel`, which is slow for a large array.

Hydra's launchers are not used. They raise at the first job that dies, and do not return the jobs, so nothing could wait
for the rest or cancel them.
"""

import os
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from mdlbench.bench.lifeline import Lifeline, beating
from mdlbench.errors import InputError

_USUAL_ARRAY_SIZE = 1001
_SECONDS_BETWEEN_POLLS = 5
_SECONDS_FOR_FILES_TO_SHOW = 15  # on a network file system


def _largest_array() -> int:
    """Return the most jobs that the cluster takes in one array."""
    with suppress(OSError, subprocess.SubprocessError):
        settings = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True, timeout=60).stdout
        limits = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", settings)
        if limits:
            return max(min(map(int, limits)), 1)
    return _USUAL_ARRAY_SIZE


def _array_ids(jobs: Sequence) -> set[str]:
    """Slurm names a job of an array ARRAY_INDEX."""
    return {job.job_id.partition("_")[0] for job in jobs}


def _without_result(jobs: Sequence) -> set[str]:
    return {job.job_id for job in jobs if not job.paths.result_pickle.exists()}


def _wait_for_queue(jobs: Sequence) -> set[str]:
    """Wait until the jobs have finished or left Slurm's queue. Return the ids of those that left no result."""
    command = ["squeue", "--all", "--noheader", "--format=%F", f"--user={os.getuid()}"]
    ever_queued = False
    while _without_result(jobs):
        queue = subprocess.run(command, capture_output=True, text=True)
        if _array_ids(jobs).intersection(queue.stdout.split()):
            ever_queued = True
        elif not ever_queued:
            # This queue does not list the jobs, as when they run on another cluster of a federation.
            return set()
        elif queue.returncode == 0:
            if _without_result(jobs):
                time.sleep(_SECONDS_FOR_FILES_TO_SHOW)
            break
        time.sleep(_SECONDS_BETWEEN_POLLS)
    return _without_result(jobs)


def _outcome(job: Any, vanished: set[str]) -> object:
    """Wait for a job, and return its result or the exception that ended it."""
    if job.job_id in vanished:
        return ChildProcessError(f"job {job.job_id} left no result; see {job.paths.stderr}")
    return job.exception() or job.results()[0]


def _cancel(jobs: Sequence, kind: str) -> None:
    if kind == "local":
        for job in jobs:
            job.cancel(check=False)
    elif jobs:
        subprocess.run(["scancel", *_array_ids(jobs)], check=False)


def _executor(options: dict[str, Any], kind: str) -> Any:
    """Return submitit's executor for the options of Hydra's launcher. `kind` is "slurm" or "local"."""
    import submitit
    from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

    # submitit wants a prefix on each option that only one kind of executor has.
    common = BaseQueueConf.__annotations__
    parameters = {name if name in common else f"{kind}_{name}": value for name, value in options.items()}
    folder = parameters.pop("submitit_folder")
    requeue_limit = f"{kind}_max_num_timeout"  # the one option that goes to the constructor
    arguments = {requeue_limit: parameters.pop(requeue_limit)} if requeue_limit in parameters else {}
    executor = submitit.AutoExecutor(folder, kind, **arguments)
    executor.update_parameters(**parameters)
    return executor


def on_cluster(function: Callable, items: Sequence, hydra: DictConfig) -> list:
    """Call `function` on each item, in a job each. Return each result, or the exception that ended its job.

    If this is interrupted, the jobs are cancelled.
    """
    import submitit

    class Work(submitit.helpers.Checkpointable):
        """submitit runs this again after a timeout or a preemption, and it then resumes from the store."""

        def __call__(self, lifeline: Lifeline, item: object) -> object:
            lifeline.hold()
            return function(item)

    options: Any = OmegaConf.to_container(hydra.launcher, resolve=True)
    kind = "slurm" if options.pop("_target_").endswith("SlurmLauncher") else "local"
    array_size = _largest_array() if kind == "slurm" else len(items)
    jobs: list = []
    with beating(Path(hydra.sweep.dir)) as lifeline:
        try:
            executor = _executor(options, kind)
            for first in range(0, len(items), array_size):
                array = items[first : first + array_size]
                jobs += executor.map_array(Work(), [lifeline] * len(array), array)
            vanished = _wait_for_queue(jobs) if kind == "slurm" else set()
            return [_outcome(job, vanished) for job in jobs]
        except BaseException as error:
            _cancel(jobs, kind)
            if isinstance(error, RuntimeError):
                raise InputError(f"The jobs could not be submitted: {' '.join(str(error).split())}") from error
            raise
