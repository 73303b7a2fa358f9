"""Write CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from mdlbench.atomic import replacing

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@＝＋－＠]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write UTF-8 CSV without the index. Text that would run as a formula gets a leading apostrophe."""
    inert = frame.copy(deep=False)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "O":
            inert.isetitem(place, pd.array([_as_inert(cell) for cell in frame.iloc[:, place]], dtype=object))
    names = [_as_inert(name) for name in frame.columns]
    with replacing(Path(path)) as temporary:
        # With CRLF as the line end, a lone carriage return in a cell is quoted and cannot start a new row.
        inert.to_csv(temporary, index=False, header=names, encoding="utf-8", lineterminator="\r\n")


def _as_inert(cell: object) -> object:
    if isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
