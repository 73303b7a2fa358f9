"""Slurm arrays, with the options of Hydra's submitit launchers.

Those launchers give up at the first job that dies, and keep the jobs' numbers to themselves, so nothing could wait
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
_SECONDS_A_LOOK, _SECONDS_FOR_FILES_TO_SHOW = 5, 15


def _largest_array() -> int:
    with suppress(OSError, subprocess.SubprocessError):
        settings = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True, timeout=60).stdout
        if limits := re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*(\d+)", settings):
            return max(min(map(int, limits)), 1)
    return _USUAL_ARRAY_SIZE


def _arrays(jobs: Sequence) -> set[str]:
    return {job.job_id.partition("_")[0] for job in jobs}


def _vanished(jobs: Sequence) -> set[str]:
    """Wait for the jobs that left the queue with no result. submitit learns of them only from Slurm's accounting."""
    command, seen = ["squeue", "--all", "--noheader", "--format=%F", f"--user={os.getuid()}"], False

    def unfinished() -> set[str]:
        return {job.job_id for job in jobs if not job.paths.result_pickle.exists()}

    while unfinished():
        queue = subprocess.run(command, capture_output=True, text=True)
        if queued := _arrays(jobs).intersection(queue.stdout.split()):
            seen = True
        if not seen:  # as on another cluster of a federation
            return set()
        if not queued and not queue.returncode:
            time.sleep(_SECONDS_FOR_FILES_TO_SHOW if unfinished() else 0)
            break
        time.sleep(_SECONDS_A_LOOK)
    return unfinished()


def _outcome(job: Any, vanished: set[str]) -> object:
    if job.job_id in vanished:
        return ChildProcessError(f"job {job.job_id} left no result; see {job.paths.stderr}")
    return job.exception() or job.results()[0]


def _work(lifeline: Lifeline, function: Callable, item: object) -> object:
    lifeline.hold()
    return function(item)


def on_cluster(function: Callable, items: Sequence, hydra: DictConfig) -> list:
    """Each item's result, or the exception that ended its job. If this is interrupted, the jobs are cancelled."""
    import submitit
    from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

    options: Any = OmegaConf.to_container(hydra.launcher, resolve=True)
    kind = "slurm" if options.pop("_target_").endswith("SlurmLauncher") else "local"
    options = {key if key in BaseQueueConf.__annotations__ else f"{kind}_{key}": own for key, own in options.items()}
    requeues = {key: options.pop(key) for key in {f"{kind}_max_num_timeout"} & options.keys()}
    size, jobs = _largest_array() if kind == "slurm" else len(items), []
    # A job resumes from the store, so to checkpoint it is to run it again.
    work = type("Work", (submitit.helpers.Checkpointable,), {"__call__": staticmethod(_work)})()
    with beating(Path(hydra.sweep.dir)) as lifeline:
        try:
            executor = submitit.AutoExecutor(options.pop("submitit_folder"), kind, **requeues)
            executor.update_parameters(**options)
            for first in range(0, len(items), size):
                some = items[first : first + size]
                jobs += executor.map_array(work, [lifeline] * len(some), [function] * len(some), some)
            vanished = _vanished(jobs) if kind == "slurm" else set()
            return [_outcome(job, vanished) for job in jobs]
        except BaseException as error:
            if kind == "slurm" and jobs:  # a whole array at a time
                subprocess.run(["scancel", *_arrays(jobs)], check=False)
            for job in jobs if kind == "local" else ():
                job.cancel(check=False)
            if isinstance(error, RuntimeError):
                raise InputError(f"The jobs could not be submitted: {' '.join(str(error).split())}") from error
            raise
