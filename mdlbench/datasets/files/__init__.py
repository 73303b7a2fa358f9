"""Reading users' files."""

from mdlbench.datasets.files.interpretation import Table
from mdlbench.datasets.files.reader import read_table

__all__ = ["Table", "read_table"]
