"""The tasks, and the command that each is given."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from mdlbench.atomic import check_replaceable, is_half_replaced
from mdlbench.bench.configs import Point, Sweep, built_in, resolved
from mdlbench.bench.job_folder import Origin, job_log
from mdlbench.errors import InputError

TASKS = {
    "bench": "measure held-out error over repeated splits (the default)",
    "inference": "compare methods of inference on a NumPyro model's posterior, against reference draws",
    "report": "rebuild the tables, figures and page in out=DIR from its stored results",
    "check": "test that a model is a true density or mass, repeatable, and leaves its input alone",
    "fit": "fit all rows of a table; save the model, each row's clusters and a report",
    "apply": "score new rows with the model saved in model_file, and say if they have drifted",
    "sample": "write rows=N synthetic rows from the model saved in model_file",
    "impute": "write a copy of a file with its gaps filled by the model in model_file; draws=M writes M draws",
}

# Any of these sets of files shows what a folder is used for.
_MARKS: dict[str, list[tuple[str, ...]]] = {
    "fit": [("model.npz", "cells.csv")],
    "bench": [("report.json",), ("store",)],
    "apply": [("rows.csv",)],
}
_WRITES = {
    "fit": ("model.npz", "rows.csv", "cells.csv", "clusters.csv", "selection.csv", "outcomes.csv"),
    "apply": ("rows.csv", "drift.csv"),
}


def _task_that_wrote(out: Path) -> str | None:
    if is_half_replaced(out):
        return "fit"
    for task, file_sets in _MARKS.items():
        for names in file_sets:
            if all((out / name).exists() for name in names):
                return task
    return None


@dataclass(frozen=True)
class Command:
    typed: list[str]
    """The `key=value` words, as they were typed."""
    sweep: Sweep
    multirun: bool
    config: DictConfig
    """Composed from each key's first value, without the arguments of the model and the dataset."""

    @property
    def first(self) -> Point:
        """The first value of each key."""
        return {key: values[0] for key, values in self.sweep.items()}

    @cached_property
    def hydra_dir(self) -> Path | None:
        """`hydra.sweep.dir` for a sweep, or `hydra.run.dir`; if only one was set, that."""
        config = self.config
        defaults = built_in("", "config")["hydra"]
        for mode in ("sweep", "run") if self.multirun else ("run", "sweep"):
            if OmegaConf.to_container(config.hydra[mode])["dir"] != defaults[mode]["dir"]:  # type: ignore[index,call-overload]
                HydraConfig.instance().set_config(config)
                return Path(config.hydra[mode].dir).expanduser().absolute()
        return None

    def out(self, default_name: str) -> Path:
        """Return the folder to write to. `task=fit` shares none with other tasks, as they have file names in common."""
        task = self.config.task
        chosen = self.hydra_dir if self.config.out is None else self.config.out
        out = Path("results", "runs", default_name) if chosen is None else Path(str(chosen)).expanduser()
        out = out.absolute()
        for name in _WRITES.get(task, ()):
            check_replaceable(out / name)
        earlier = _task_that_wrote(out)
        if earlier and (task == "fit") != (earlier == "fit"):
            raise InputError(
                f"{out} holds files of task={earlier}, which task={task} would replace. Choose another out=DIR."
            )
        return out

    def single(self) -> dict[str, Any]:
        """The resolved config of a task that cannot sweep."""
        if several := [key for key, values in self.sweep.items() if len(values) > 1]:
            raise InputError(f"task={self.config.task} takes one value of {several[0]}. Write a list as [a,b].")
        ((_, config),) = import_module("mdlbench.bench.schedule").compose_points([self.sweep])
        return resolved(config)

    def leave_record(self, out: Path, line: str) -> None:
        """Hydra's folder and log, for a task that launches no job."""
        Origin.here(self.first)._replace(folder=self.hydra_dir or out).run(lambda: job_log.info(line))
