"""From a path to a grid, by the format that its extension names. Any unknown extension is text."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast
from zipfile import ZipFile

import pyarrow as pa

from mdlbench.datasets.files.grids import Grid, NoRowsError, without_totals
from mdlbench.datasets.files.long_text import read_long_text
from mdlbench.datasets.files.options import Reading
from mdlbench.datasets.files.text import read_text
from mdlbench.datasets.files.typed import PARQUET, TYPED, read_typed
from mdlbench.datasets.files.workbooks import read_workbook
from mdlbench.errors import InputError, describe_error
from mdlbench.limits import check_limit

_PACKED: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKINGS = (*_PACKED, ".zip")
_WORKBOOKS = (".xlsx", ".xlsm")
_OTHERS = ".xls .xlsb .ods .numbers .json .jsonl .npz .pkl .feather .h5 .rds .rdata .mat .pdf .tar .tgz .7z .zst"


def is_text(suffix: str) -> bool:
    return suffix not in (*TYPED, *_WORKBOOKS)


@contextmanager
def opened(path: Path, whole: bool = True) -> Iterator[tuple[str, IO[bytes], int]]:
    """The extension, content and rough size of the file, or of the one that it holds, if it is within the limits.

    Text and Parquet may be of any length, unless they are to be read `whole`.
    """
    if path.is_dir():
        raise InputError("This is a folder, which only task=apply, and task=fit without stream=false, can read.")
    if not (size := path.stat().st_size):
        raise NoRowsError("The file is empty.")
    with path.open("rb") as file:
        try:
            name, stream = path.name, cast(IO[bytes], file)
            if path.suffix.lower() == ".zip":
                archive = ZipFile(file)
                members = [own for own in archive.namelist() if not re.search("/$|__MACOSX", own)]
                if len(members) != 1:
                    raise InputError(f"The archive holds {len(members)} files. Unpack it, and name the one to read.")
                name, stream = members[0], archive.open(members[0])
            elif unpack := _PACKED.get(path.suffix.lower()):
                name, stream = path.stem, unpack(file)
            if (suffix := Path(name).suffix.lower()) in _OTHERS.split():
                raise InputError(f"{suffix} files are not read. Save the table as CSV, Parquet or xlsx.")
            # The first megabytes tell how large the whole will be, long before it is unpacked.
            start = stream.read(2**24)
            size, whole = size * len(start) // file.tell(), whole or not (is_text(suffix) or suffix in PARQUET)
            check_limit("bytes in a file", size * whole)
            if is_text(suffix) and (lines := (start := start[: 2**22]).splitlines()):
                check_limit("bytes in a row", max(map(len, lines)))
                mark = max(b",;\t|", key=lines[len(lines) // 2].count)
                check_limit("columns", lines[len(lines) // 2].count(mark))
                check_limit("cells in a table", start.count(mark) * size // len(start) * whole)
            stream.seek(0)
            yield suffix, stream, size
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the libraries raise all kinds
            cause = describe_error(error).splitlines()[0][:200]
            raise InputError(f"The file cannot be read as {path.suffix} and may be damaged ({cause}).") from error


def check_file(path: Path, whole: bool) -> None:
    with opened(path, whole):
        pass


def _whole(stream: IO[bytes]) -> io.BytesIO:
    content = io.BytesIO()
    while content.write(stream.read(2**24)):
        check_limit("bytes in a file", content.tell())
    content.seek(0)
    return content


def read_grid(path: Path, reading: Reading) -> tuple[Grid, int]:
    """The grid, and how many of its first columns are a stored index."""
    with opened(path) as (suffix, stream, _):
        if suffix in TYPED:
            return read_typed(suffix, _whole(stream), reading)
        if suffix in _WORKBOOKS:
            grid = read_workbook(_whole(stream), reading)
        else:
            unpacked = suffix == path.suffix.lower()
            quick = read_long_text(pa.memory_map(str(path)).read_buffer(), reading) if unpacked else None
            grid = quick or read_text(_whole(stream), reading)[0]
        return without_totals(grid, reading.decimal), 0
