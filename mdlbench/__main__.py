import io
import sys

from mdlbench.cli import main

if __name__ == "__main__":
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character should not end the run
        sys.stdout.reconfigure(errors="replace")
    sys.exit(main())
