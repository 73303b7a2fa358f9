import io
import sys

from mdlbench.cli import main
from mdlbench.cli.interrupts import stop_on_signals


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character should not end the run
        sys.stdout.reconfigure(errors="replace")
    stop_on_signals()
    sys.exit(main())


if __name__ == "__main__":
    run()
