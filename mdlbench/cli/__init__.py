"""The command. Each task is a module here, with `run(command) -> exit status`."""

from mdlbench.cli.command_line import main

__all__ = ["main"]
