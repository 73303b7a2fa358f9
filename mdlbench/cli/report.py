"""Rebuild a folder's tables, figures and page from its stored results."""

from mdlbench.bench.configs import is_argument, parse
from mdlbench.bench.schedule import compose_points
from mdlbench.cli.command import Command
from mdlbench.errors import InputError
from mdlbench.report.build import build_report

_STORED_AS = {"dataset": "dataset", "posterior": "dataset", "model": "model", "method": "model"}


def run(command: Command) -> int:
    if command.config.out is None and command.hydra_dir is None:
        raise InputError("task=report needs the folder of an earlier run, as in out=results/runs/toy-softn")
    picking = {key: values for key, values in command.sweep.items() if key in _STORED_AS}
    other_keys = {key: values for key, values in command.sweep.items() if key not in picking and not is_argument(key)}
    list(compose_points([other_keys]))  # only to refuse keys that nothing reads
    only = {
        _STORED_AS[key]: [str(parse(f"name={value}").value()) for value in values] for key, values in picking.items()
    }
    build_report(command.out(""), command.config.reference, command.config.show, only)
    return 0
