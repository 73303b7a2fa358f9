"""A file as grids of bounded size. Text and Parquet files are never whole in memory."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from mdlbench.datasets.files.formats import is_text, opened, read_grid
from mdlbench.datasets.files.grids import Grid, check_skipped, without_totals
from mdlbench.datasets.files.long_text import FIRST_LINES, read_long_text
from mdlbench.datasets.files.options import Reading
from mdlbench.datasets.files.text import decoding, read_text
from mdlbench.datasets.files.typed import PARQUET, parquet_frame, typed_grid
from mdlbench.limits import LIMITS, check_limit

CHARACTERS, CELLS = 2**25, 2**21  # of a piece of text, and of Parquet
_LARGE_BYTES, _LARGE_CELLS = 2 * 10**8, 10**7


class Cut(NamedTuple):
    grid: Grid
    index_levels: int
    share: float  # of its file, that has been read


def is_large(path: Path) -> bool:
    """Whether it is a folder, or a file that can be streamed and is worth it."""
    if not path.is_file():
        return path.is_dir()
    with opened(path, whole=False) as (suffix, stream, size):
        if suffix in PARQUET:
            return (about := pq.read_metadata(stream)).num_rows * about.num_columns >= _LARGE_CELLS
        return is_text(suffix) and size >= _LARGE_BYTES


@contextmanager
def unlogged(quiet: bool) -> Iterator[None]:
    """What is skipped in a file is told once, not for each piece and pass."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.INFO * quiet))
    try:
        yield
    finally:
        logging.disable(before)


def _to_end_of_row(file: IO[str], text: str) -> str:
    """Quotes that stay open past the longest row are inch marks."""
    most, quotes, more = LIMITS["bytes in a row"][0], text.count('"'), io.StringIO()
    while line := file.readline(most + 1):
        check_limit("bytes in a row", more.write(line))
        if (quotes := quotes + line.count('"')) % 2 == 0 or more.tell() > most:
            break
    return text + more.getvalue()


def _text_cuts(stream: IO[bytes], size: int, reading: Reading) -> Iterator[Cut]:
    """Each piece is read below the file's first lines, so that all get the same separator and names."""
    with decoding(stream, reading.encoding) as file:
        head = _to_end_of_row(file, "".join(islice(file, FIRST_LINES + (reading.header or 0))))
        kept = done = head.count("\n")
        first = True
        while (text := _to_end_of_row(file, file.read(max(CHARACTERS, len(head))))) or first:
            end = done + text.count("\n") + (not (head + text[-1:]).endswith("\n"))
            skip = [row for row in reading.skip if row <= kept or done < row <= end]
            own, content = (
                reading._replace(encoding="utf-8", skip=skip, cut=(kept, done - kept)),
                (head + text).encode(),
            )
            with unlogged(not first):
                grid = read_long_text(pa.py_buffer(content), own) or read_text(io.BytesIO(content), own)[0]
            if len((grid := grid if first else grid.where(grid.row_numbers > kept)).table):
                yield Cut(grid, 0, min(stream.tell() / max(size, 1), 1))
            done, first = end, False
    check_skipped([row for row in reading.skip if row > done])


def parquet_batches(source: Path | IO[bytes]) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Its rows as they are stored, some at a time. Each batch comes with the number of all rows."""
    with pq.ParquetFile(source, page_checksum_verification=True, buffer_size=2**20, pre_buffer=False) as stored:
        check_limit("columns", columns := stored.metadata.num_columns)
        for batch in stored.iter_batches(max(CELLS // max(columns, 1), 64)):
            yield batch, stored.metadata.num_rows


def _parquet_cuts(stream: IO[bytes], reading: Reading) -> Iterator[Cut]:
    done = 0
    for batch, all_rows in parquet_batches(stream):
        skip = [row for row in reading.skip if done < row <= done + len(batch)]
        grid, levels = typed_grid(parquet_frame(batch), reading._replace(skip=skip), done + 1)
        done += len(batch)
        if len(grid.table):
            yield Cut(grid, levels, done / all_rows)
    check_skipped([row for row in reading.skip if not 0 < row <= done])


def cuts(path: Path, reading: Reading) -> Iterator[Cut]:
    """Together, what `read_grid` gives. The last has a share of 1."""
    last, count = None, 0

    def earlier() -> Iterator[Grid]:
        return (cut.grid for cut in islice(cuts(path, reading), count))

    with opened(path, whole=False) as (suffix, stream, size):
        if not (suffix in PARQUET or is_text(suffix)):
            yield Cut(*read_grid(path, reading), 1)
            return
        for cut in _text_cuts(stream, size, reading) if is_text(suffix) else _parquet_cuts(stream, reading):
            if last:
                yield last._replace(share=min(last.share, 0.999))
                count += 1
            last = cut
    if last:
        grid = without_totals(last.grid, reading.decimal, earlier) if is_text(suffix) else last.grid
        yield Cut(grid, last.index_levels, 1)
