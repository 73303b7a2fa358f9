"""Compare methods of inference on a posterior, by the benchmark's own sweep, store, launcher and report."""

from dataclasses import replace

from mdlbench.bench.configs import choices, is_search
from mdlbench.cli import bench
from mdlbench.cli.command import Command
from mdlbench.errors import InputError

_USUAL_METHODS = ["nuts", "svi", "svi_full", "svi_flow", "laplace"]
_KEYS_OF_BENCH = ("dataset", "model", "train_size", "layers", "folds", "stratify", "measures", "show", "reference")


def run(command: Command) -> int:
    config = command.config
    for key in command.sweep:
        if key.lstrip("+~").split(".")[0] in _KEYS_OF_BENCH:
            raise InputError(f"task=inference does not read {key}. Its keys begin with posterior or method.")
    if is_search(config):
        raise InputError("task=inference has no search. List the values to try, as in method.step_size=0.01,0.1.")
    if not config.sweeps and config.get("posterior") is None:
        raise InputError(f"task=inference needs posterior=NAME. The choices are: {', '.join(choices('posterior'))}.")
    if not config.sweeps and config.get("method") is None:
        command = replace(command, sweep=command.sweep | {"method": _USUAL_METHODS}, multirun=True)
    return bench.run(command)
