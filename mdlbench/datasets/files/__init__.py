"""Reading users' files."""

from mdlbench.datasets.files.reader import Table, read_table

__all__ = ["Table", "read_table"]
