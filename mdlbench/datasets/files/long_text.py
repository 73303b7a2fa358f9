"""A long text file whose rows are all like its first ones, read several times sooner: decimals never become text."""

import io
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from mdlbench.datasets.files.cells import MISSING, MISSING_NUMBER, fold, matches, to_numbers
from mdlbench.datasets.files.grids import Grid
from mdlbench.datasets.files.options import Reading
from mdlbench.datasets.files.text import UNIT_SEPARATOR, read_text

FIRST_LINES = 1000


def _typed(name: str, column: pa.ChunkedArray, reading: Reading) -> pa.Array:
    """Whole numbers stay text, since they may be codes or identifiers."""
    values, stray = to_numbers(column, reading.decimal)
    decimals = not stray.any() and (values > np.floor(values)).any()
    return pa.array(values) if decimals and fold(name) not in map(fold, reading.texts) else column


def read_long_text(content: pa.Buffer, reading: Reading) -> Grid | None:
    """What `read_text` would give, or None if that takes `read_text` itself."""
    view = memoryview(content).cast("B")
    found = re.match(rb"(?:[^\n]*+\n){%d}" % FIRST_LINES, view)
    # Without its last line break, the file may have been cut inside quotes.
    if not found or found.end() == len(view) or view[-1:] != b"\n" or not reading.encoding.startswith("utf-8"):
        return None
    head = found[0]
    with suppress(ValueError):
        (start, numbers, _), sep = read_text(io.BytesIO(head), reading)
        typed = {str(i): _typed(name, start[i], reading) for i, name in enumerate(start.column_names)}
        decimals = [key for key, column in typed.items() if column.type == pa.float64()]
        if sep == UNIT_SEPARATOR or numbers[-1] != FIRST_LINES or not decimals:
            return None
        start, names, mark = pa.table(typed), start.column_names, reading.decimal or "."
        kinds = ConvertOptions(column_types=start.schema, null_values=MISSING + MISSING_NUMBER, decimal_point=mark)
        rules = ParseOptions(delimiter=sep, ignore_empty_lines=False)
        rest = read_csv(pa.BufferReader(content[len(head) :]), ReadOptions(column_names=list(typed)), rules, kinds)
        perhaps_blank = pc.coalesce(*rest.select(decimals).columns).null_count
        if perhaps_blank or any(matches(rest[key], r'^ +"|[\r\n]').any() for key in typed.keys() - decimals):
            return None
        rest = pa.table({key: rest[key] if key in decimals else pc.utf8_trim_whitespace(rest[key]) for key in typed})
        numbers = np.append(numbers, reading.in_file(FIRST_LINES + 1 + np.arange(len(rest))))
        return Grid(pa.concat_tables([start, rest]).rename_columns(names), numbers)
    return None
