import io
import sys

from mdlbench.cli import interrupts, main


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character should not end the run
        sys.stdout.reconfigure(errors="replace")
    interrupts.stop_on_signals()
    status = main()
    if status == interrupts.STATUS:
        interrupts.end_now()
    sys.exit(status)


if __name__ == "__main__":
    run()
