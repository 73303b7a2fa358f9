"""Formats that declare their columns' names and types, each as a data frame."""

import io
import re
from collections.abc import Callable
from importlib import import_module

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mdlbench.datasets.files.cells import tidy
from mdlbench.datasets.files.grids import Grid
from mdlbench.datasets.files.options import Reading
from mdlbench.datasets.files.text import decoded
from mdlbench.errors import InputError
from mdlbench.limits import check_table_size

PARQUET = (".parquet", ".pq")


def _parquet(file: io.BytesIO, encoding: str) -> pd.DataFrame:
    stored = pq.ParquetFile(file, page_checksum_verification=True)
    check_table_size(stored.metadata.num_rows, stored.metadata.num_columns)
    return stored.read().to_pandas()


def _array(file: io.BytesIO, encoding: str) -> pd.DataFrame:
    array = np.lib.format.read_array(file, allow_pickle=False)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(f"The array is {array.dtype} of shape {array.shape}, not real rows and columns.")
    frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))
    return frame if array.dtype.names else frame.add_prefix("x")


def _arff(file: io.BytesIO, encoding: str) -> pd.DataFrame:
    text = decoded(file, encoding)
    for kind, instead in (("date", "string"), ("integer", "real")):  # the library refuses one, and rounds the other
        text = re.sub(rf"(?im)^(@attribute\s+('.*?'|\S+)\s+){kind}\b.*", rf"\1{instead}", text)
    found = arff.loads(text)
    return pd.DataFrame(found["data"], columns=[name for name, _ in found["attributes"]])


def _readstat(kind: str, file: io.BytesIO, **options: object) -> pd.DataFrame:
    """Also for SAS, since pandas mixes up the columns of the files that R writes. It is slow to import."""
    return getattr(import_module("pyreadstat"), f"read_{kind}")(file, **options)[0]


TYPED: dict[str, Callable[[io.BytesIO, str], pd.DataFrame]] = {
    **dict.fromkeys(PARQUET, _parquet),
    **dict.fromkeys([".sav", ".zsav"], lambda file, _: _readstat("sav", file, apply_value_formats=True)),
    ".npy": _array,
    ".arff": _arff,
    ".dta": lambda file, _: pd.read_stata(file),
    ".sas7bdat": lambda file, _: _readstat("sas7bdat", file),
    ".xpt": lambda file, encoding: _readstat("xport", file, encoding=encoding.removesuffix("-sig")),
}


def _column(values: pd.Series) -> pa.Array:
    try:
        column = pa.array(values)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return column
        if pa.types.is_decimal(column.type) or pa.types.is_duration(column.type):
            return column.cast(pa.float64() if pa.types.is_decimal(column.type) else pa.int64())
        return pc.utf8_trim_whitespace(column.cast(pa.string())).dictionary_encode()
    except (pa.ArrowException, TypeError):  # lists and records, or numbers of which only some have labels
        return pa.array(values.astype(object).map(str, na_action="ignore"), pa.string())


def typed_grid(frame: pd.DataFrame, skip: list[int], first_row: int = 1) -> tuple[Grid, int]:
    """The grid, and how many of its first columns are a stored index."""
    levels = 0 if isinstance(frame.index, pd.RangeIndex) else frame.index.nlevels
    if levels:
        frame = frame.reset_index(names=[name or "rownames" for name in frame.index.names], allow_duplicates=True)
    names = [tidy(str(name)) or f"x{i}" for i, name in enumerate(frame.columns)]
    grid = Grid(pa.table([_column(values) for _, values in frame.items()], names), np.arange(len(frame)) + first_row)
    return grid.without(skip), levels


def read_typed(suffix: str, file: io.BytesIO, reading: Reading) -> tuple[Grid, int]:
    frame = TYPED[suffix](file, reading.encoding)
    check_table_size(*frame.shape)
    grid, levels = typed_grid(frame, reading.skip)
    if not len(grid.table):
        raise InputError("The file has no rows of data.")
    return grid, levels
