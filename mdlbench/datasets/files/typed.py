"""Formats that declare their columns' names and types, each as a data frame."""

import io
import re
from collections.abc import Callable

import arff
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mdlbench.datasets.files.cells import tidy
from mdlbench.datasets.files.declarations import NOMINAL, ORDINAL, Declaration
from mdlbench.datasets.files.grids import Grid
from mdlbench.datasets.files.options import Reading
from mdlbench.datasets.files.packages import read_package
from mdlbench.datasets.files.text import decoded
from mdlbench.errors import InputError
from mdlbench.limits import check_table_size

PARQUET = (".parquet", ".pq")
Declared = tuple[pd.DataFrame, dict[str, Declaration]]
TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+('.*?(?<!\\)'|".*?(?<!\\)"|\S+)\s+(.*)""")


def parquet_frame(rows: pa.Table | pa.RecordBatch) -> Declared:
    frame, declared = rows.to_pandas(), {}
    for column in (rows.schema.pandas_metadata or {}).get("columns", ()):
        if (column["metadata"] or {}).get("ordered"):  # Arrow gives categories that are numbers as plain numbers
            declared[column["name"]] = Declaration(ORDINAL)
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.CategoricalDtype):
            order = tuple(map(str, kind.categories)) if kind.ordered else ()
            declared[name] = Declaration(ORDINAL if kind.ordered else NOMINAL, order=order)
    return frame, declared


def _parquet(file: io.BytesIO, encoding: str) -> Declared:
    stored = pq.ParquetFile(file, page_checksum_verification=True)
    check_table_size(stored.metadata.num_rows, stored.metadata.num_columns)
    return parquet_frame(stored.read())


def _array(file: io.BytesIO, encoding: str) -> Declared:
    array = np.lib.format.read_array(file, allow_pickle=False)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(f"The array is {array.dtype} of shape {array.shape}, not real rows and columns.")
    frame = pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False))
    return frame if array.dtype.names else frame.add_prefix("x"), {}


def _plain_attribute(found: re.Match) -> str:
    """liac-arff needs a space after the keyword, refuses dates and rounds integers. SciPy's reader takes no text."""
    name, kind = found.groups()
    return f"@attribute {name} " + {"date": "string", "integer": "real"}.get("".join(kind.lower().split()[:1]), kind)


def _arff(file: io.BytesIO, encoding: str) -> Declared:
    text = re.sub(r"(?im)^\s*@relation\s.*", "@relation table", decoded(file, encoding), count=1)
    found = arff.loads(_ATTRIBUTE.sub(_plain_attribute, text))
    frame = pd.DataFrame(found["data"], columns=[name for name, _ in found["attributes"]])
    return frame, {name: Declaration(NOMINAL) for name, kind in found["attributes"] if isinstance(kind, list)}


TYPED: dict[str, Callable[[io.BytesIO, str], Declared]] = {
    **dict.fromkeys(PARQUET, _parquet),
    **dict.fromkeys([".sav", ".zsav"], lambda file, _: read_package("sav", file)),
    ".npy": _array,
    ".arff": _arff,
    ".dta": lambda file, _: read_package("dta", file),
    ".sas7bdat": lambda file, _: read_package("sas7bdat", file),
    ".xpt": lambda file, encoding: read_package("xport", file, encoding=encoding.removesuffix("-sig")),
}


def _column(values: pd.Series, in_seconds: bool) -> pa.Array:
    try:
        column = pa.array(values)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return column
        if pa.types.is_decimal(column.type):
            return column.cast(pa.float64())
        if pa.types.is_duration(column.type):
            ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
            return pc.divide(ticks, TICKS_A_SECOND[column.type.unit]) if in_seconds else ticks
        return pc.utf8_trim_whitespace(column.cast(pa.string())).dictionary_encode()
    except (pa.ArrowException, TypeError):  # lists and records
        return pa.array(values.astype(object).map(str, na_action="ignore"), pa.string())


def typed_grid(found: Declared, reading: Reading, first_row: int = 1) -> tuple[Grid, int]:
    """The grid, and how many of its first columns are a stored index."""
    frame, declared = found
    levels = 0 if isinstance(frame.index, pd.RangeIndex) else frame.index.nlevels
    if levels:
        frame = frame.reset_index(names=[name or "rownames" for name in frame.index.names], allow_duplicates=True)
    names = [tidy(str(name)) or f"x{i}" for i, name in enumerate(frame.columns)]
    table = pa.table([_column(values, reading.in_seconds) for _, values in frame.items()], names)
    grid = Grid(table, np.arange(len(frame)) + first_row, {tidy(str(name)): own for name, own in declared.items()})
    return grid.without(reading.skip), levels


def read_typed(suffix: str, file: io.BytesIO, reading: Reading) -> tuple[Grid, int]:
    found = TYPED[suffix](file, reading.encoding)
    check_table_size(*found[0].shape)
    grid, levels = typed_grid(found, reading)
    if not len(grid.table):
        raise InputError("The file has no rows of data.")
    return grid, levels
