"""Write CSV files that are safe to open in a spreadsheet."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from mdlbench.atomic import replacing

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def _inert(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that would run as a formula gets a leading apostrophe."""
    inert = frame.set_axis([_as_inert(name) for name in frame.columns], axis=1)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            inert.isetitem(place, pd.array([_as_inert(cell) for cell in frame.iloc[:, place]], dtype=object))
    return inert


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write UTF-8 CSV without the index."""
    with replacing(Path(path)) as temporary:
        # With CRLF as the line end, a lone carriage return in a cell is quoted and cannot start a new row.
        _inert(frame).to_csv(temporary, index=False, encoding="utf-8", lineterminator="\r\n")


@contextmanager
def writing_csv(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """A function that adds rows to a long file. Arrow writes numbers ten times as fast, and quotes all text."""
    with replacing(path) as temporary, temporary.open("wb") as file:

        def add(frame: pd.DataFrame) -> None:
            frame = _inert(frame)
            if not file.tell():
                file.write(frame[:0].to_csv(index=False, lineterminator="\r\n").removesuffix("\r\n").encode() + b"\n")
            table = pa.table([pa.array(values) for _, values in frame.items()], list(map(str, frame.columns)))
            csv.write_csv(table, file, csv.WriteOptions(include_header=False))

        yield add


def _as_inert(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
