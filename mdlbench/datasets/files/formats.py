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

import numpy as np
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
# To judge how well a file is packed. An unpacker reads some kilobytes ahead, which may stand for many megabytes.
_ENOUGH_PACKED, _ENOUGH_UNPACKED = 2**18, 2**28
_WORKBOOKS = (".xlsx", ".xlsm")
_SIGNATURES = {
    **dict.fromkeys([".zip", *_WORKBOOKS], b"PK"),
    **dict.fromkeys(PARQUET, b"PAR1"),
    **dict.fromkeys([".sav", ".zsav"], b"$FL"),
    **{".gz": b"\x1f\x8b", ".bz2": b"BZh", ".xz": b"\xfd7zXZ", ".npy": b"\x93NUMPY", ".dta": b"<stata_dta>"},
}
_OTHERS = ".xls .xlsb .ods .numbers .json .jsonl .npz .pkl .feather .h5 .rds .rdata .mat .pdf .tar .tgz .7z .zst"


def is_text(suffix: str) -> bool:
    return suffix not in (*TYPED, *_WORKBOOKS)


def _failure(suffix: str, beginning: bytes, error: Exception) -> InputError:
    """Only a file that begins as its format does, and asks for nothing that is lacking here, is called damaged."""
    cause = describe_error(error).splitlines()[0][:200]
    if suffix in _SIGNATURES and beginning.startswith(_SIGNATURES[suffix]) and not isinstance(error, RuntimeError):
        return InputError(f"The file cannot be read as {suffix} and may be damaged ({cause}).")
    mend = "Check that the extension is right and that it has no password, or save it again as CSV"
    return InputError(f"The file cannot be read as {suffix} ({cause}). {mend}.")


def _count_cells(text: bytes, mark: int) -> int:
    characters = np.frombuffer(text, np.uint8)
    return int(np.count_nonzero(characters == mark) + np.count_nonzero(characters == ord("\n")))


def _separator(lines: list[bytes]) -> int:
    return max(b",;\t|", key=lines[len(lines) // 2].count)


@contextmanager
def opened(path: Path, whole: bool = True) -> Iterator[tuple[str, IO[bytes], int]]:
    """The extension, content and rough size of the file, or of the one that it holds, if it is within the limits.

    Text and Parquet may be of any length, unless they are to be read `whole`.
    """
    if path.is_dir():
        raise InputError(
            "This is a folder, which only task=apply, task=impute, and task=fit without stream=false, can read."
        )
    if not (size := path.stat().st_size):
        raise NoRowsError("The file is empty.")
    with path.open("rb") as file:
        tried = path.suffix.lower(), file.peek()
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
            whole = whole or not (is_text(suffix) or suffix in PARQUET)
            while whole and file.tell() < _ENOUGH_PACKED and stream.tell() < _ENOUGH_UNPACKED and stream.read(2**24):
                pass
            size = size * stream.tell() // file.tell()
            tried = tried if is_text(suffix) else (suffix, start)
            check_limit("bytes in a file", size * whole)
            if is_text(suffix) and (lines := (start := start[: 2**22]).splitlines()):
                check_limit("bytes in a row", max(map(len, lines)))
                check_limit("columns", lines[len(lines) // 2].count(mark := _separator(lines)))
                check_limit("cells in a table", _count_cells(start, mark) * size // len(start) * whole)
            stream.seek(0)
            yield suffix, stream, size
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the libraries raise all kinds
            raise _failure(*tried, error) from error


def check_file(path: Path, whole: bool) -> None:
    with opened(path, whole):
        pass


def _check_unpacked_text(stream: IO[bytes]) -> None:
    """How well a file's start is packed says little of the rest, which is therefore counted before any is kept."""
    block, cells = stream.read(2**24), 0
    mark = _separator(block[: 2**22].splitlines() or [b""])
    while block:
        check_limit("bytes in a file", stream.tell())
        check_limit("cells in a table", cells := cells + _count_cells(block, mark))
        block = stream.read(2**24)
    stream.seek(0)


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
        elif path.suffix.lower() in PACKINGS:
            _check_unpacked_text(stream)
            grid = read_text(_whole(stream), reading)[0]
        else:
            quick = read_long_text(pa.memory_map(str(path)).read_buffer(), reading)
            grid = quick or read_text(_whole(stream), reading)[0]
        return without_totals(grid, reading.decimal), 0
