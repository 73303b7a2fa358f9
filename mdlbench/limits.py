"""The largest input that is taken. docs/limits.md states each."""

import os
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import psutil

from mdlbench.errors import InputError

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_ALWAYS_UNPACKED, _MOST_SWELLING = 2**28, 100  # fitted numbers hardly pack at all
_A_SAMPLE = "Use a sample of the rows; task=fit and task=apply can stream a CSV or Parquet file of any length."
LIMITS = {
    "bytes in a file": (4 * 10**9, _A_SAMPLE),
    "cells in a table": (5 * 10**8, _A_SAMPLE),
    "columns": (100_000, "Give each observation a row, not a column, or keep fewer columns."),
    "bytes in a row": (4 * 10**6, "End each row with a line break."),
    "categories in a column of a stream": (10_000, "Leave the column out, or pool its rare values."),
    "bytes in a message between processes": (2 * 10**9, "Use fewer columns or cells, or diagonal covariances."),
    "imputed cells": (5 * 10**8, "Ask for fewer draws, or pass only the rows that have gaps."),
    "completed copies of a file": (200, "Ask for fewer draws; 20 to 50 are enough to pool."),
    "sampled values": (10**10, "Ask for fewer rows."),
    "repeats": (10**7, "Ask for fewer; the paper has 100,000."),
    "jobs in a sweep": (100_000, "List fewer values or shards. For many splits use repeats=N, not many seeds."),
    "latent numbers in a posterior": (10_000, "Integrate some out, or use a part of the data."),
    "candidates to tune": (10_000, "List fewer values, or search with the Optuna sweeper."),
}


def check_limit(what: str, count: int, where: str = "") -> None:
    most, mend = LIMITS[what]
    if count > most:
        raise InputError(f"{where}The limit of {most:,} {what} is passed. {mend}")


def check_table_size(rows: int, columns: int) -> None:
    check_limit("columns", columns)
    check_limit("cells in a table", rows * columns)


def check_unpacked_size(model: str | Path) -> None:
    """Any other fault of the file is for `load` to name."""
    with suppress(OSError, BadZipFile, NotImplementedError, UnicodeError), ZipFile(model) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max(_MOST_SWELLING * os.path.getsize(model), _ALWAYS_UNPACKED):
            limit = f"the limit of {_MOST_SWELLING} times its size"
            raise InputError(f"{model} unpacks to {size:,} bytes, past {limit}. Restore it from a copy, or fit again.")


def memory_limit() -> tuple[int, str]:
    """The bytes that this process may use, and whose limit that is."""
    found = [(psutil.virtual_memory().total, "this machine's")]
    if (megabytes := os.environ.get("SLURM_MEM_PER_NODE", "")).isdecimal() and int(megabytes):
        found.append((int(megabytes) * 2**20, "this Slurm job's"))
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)  # cgroups 2 and 1
        for level in (Path(group[1:]), *Path(group[1:]).parents) if name else ():
            with suppress(OSError, ValueError):
                found.append((int((_GROUPS / controller / level / str(name)).read_text()), "this container's or job's"))
    return min(found)
