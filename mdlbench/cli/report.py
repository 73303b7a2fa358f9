"""Rebuild a folder's tables, figures and page from its stored results."""

from mdlbench.cli.command import Command
from mdlbench.errors import InputError
from mdlbench.report.build import build_report


def run(command: Command) -> int:
    if command.config.out is None:
        raise InputError("task=report needs the folder of an earlier run, as in out=results/runs/toy-softn")
    build_report(command.out(""), command.config.reference)
    return 0
