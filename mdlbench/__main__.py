import io
import signal
import sys

from mdlbench.cli import main


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character should not end the run
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C, which stops the workers too
    sys.exit(main())


if __name__ == "__main__":
    run()
