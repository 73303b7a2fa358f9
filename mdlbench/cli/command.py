"""The tasks, and the command that each is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from mdlbench.atomic import check_replaceable
from mdlbench.bench.configs import Sweep, compose, resolved
from mdlbench.errors import InputError

TASKS = {
    "bench": "measure held-out error over repeated splits (the default)",
    "report": "rebuild the tables, figures and page in out=DIR from its stored results",
    "check": "test that a model is a true density, repeatable, and leaves its input alone",
    "fit": "fit all rows of a table; save the model, each row's clusters and a report",
    "apply": "score new rows with the model saved in model_file",
}

# Any of these sets of files shows what a folder is used for.
_MARKS: dict[str, list[tuple[str, ...]]] = {
    "fit": [("model.npz", "cells.csv")],
    "bench": [("report.json",), ("store",)],
    "apply": [("rows.csv",)],
}
_WRITES = {"fit": ("model.npz", "rows.csv", "cells.csv", "clusters.csv", "selection.csv"), "apply": ("rows.csv",)}


@dataclass(frozen=True)
class Command:
    typed: list[str]
    sweep: Sweep
    launcher: dict[str, str]
    """The keys that are Hydra's own."""
    config: DictConfig
    """Composed from each key's first value, without the arguments of the model and the dataset."""
    import_paths: tuple[str, ...]

    def out(self, default_name: str) -> Path:
        """The folder to write to. Fits have names in common with the other tasks, so they share no folder."""
        chosen, task = self.config.out, self.config.task
        out = (Path("results", "runs", default_name) if chosen is None else Path(str(chosen)).expanduser()).absolute()
        for name in _WRITES.get(task, ()):
            check_replaceable(out / name)
        used = [
            own for own, marks in _MARKS.items() if any(all((out / name).exists() for name in mark) for mark in marks)
        ]
        if used and (task == "fit") != (used[0] == "fit"):
            raise InputError(
                f"{out} holds files of task={used[0]}, which task={task} would replace. Choose another out=DIR."
            )
        return out

    def single(self) -> dict[str, Any]:
        """The resolved config of a task that cannot sweep."""
        if several := [key for key, values in self.sweep.items() if len(values) > 1]:
            raise InputError(f"task={self.config.task} takes one value of {several[0]}. Write a list as [a,b].")
        return resolved(compose({key: values[0] for key, values in self.sweep.items()}))
