"""Turn a file into a rectangle of cells with column names, before any column is interpreted."""

import csv
import logging
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

import clevercsv
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mdlbench.datasets.files.cells import looks_like_number, matches, tidy, to_numbers
from mdlbench.datasets.files.headers import Row, find_header
from mdlbench.datasets.files.options import option
from mdlbench.errors import InputError

log = logging.getLogger(__name__)

_FRACTION = r"^-?\d*\.\d+$"
_HEAD_ROWS = 100
_SNIFFED_CHARACTERS = 20_000
_BATCH_ROWS = 200
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_OTHER_FORMATS = {".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".npz", ".pkl", ".feather", ".h5"}
_OTHER_FORMATS |= {".rds", ".rdata", ".sav", ".dta", ".mat", ".zip", ".gz", ".bz2", ".xz", ".pdf"}


@dataclass(frozen=True)
class Grid:
    names: list[str]
    columns: list[pa.Array]  # Text, or numbers where the format stores them as such.
    row_numbers: np.ndarray


def read_grid(
    path: Path,
    *,
    sep: str | None,
    decimal: str | None,
    encoding: str,
    sheet: str | None,
    header: int | None,
    expected: Sequence[str],
) -> Grid:
    """Read the file in the format that its extension names. Any unknown extension is text."""
    suffix = path.suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"{suffix} files are not read. Save the table as CSV, Parquet or xlsx.")
    if path.stat().st_size == 0:
        raise InputError("The file is empty.")
    try:
        if suffix in (".parquet", ".pq"):
            table = pq.read_table(path)
            return _typed_grid(table.column_names, [column.combine_chunks() for column in table.columns])
        if suffix == ".npy":
            return _array_grid(path)
        if suffix in (".xlsx", ".xlsm"):
            return _text_grid(_sheet_rows(path, sheet, decimal), header, expected, decimal)
    except InputError:
        raise
    except (ValueError, KeyError, OSError, SyntaxError, BadZipFile, zlib.error, pa.ArrowException) as error:
        raise InputError(f"The file cannot be read as {suffix[1:]} and may be damaged: {error}") from error
    return _text_grid(_delimited_rows(path, sep, decimal, encoding), header, expected, decimal)


def _array_grid(path: Path) -> Grid:
    with path.open("rb") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(f"The array is {array.dtype} of shape {array.shape}, not real rows and columns.")
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if array.dtype.names:
        return _typed_grid(list(array.dtype.names), [pa.array(array[name]) for name in array.dtype.names])
    columns = [pa.array(column) for column in np.atleast_2d(array.T)]
    return _typed_grid([f"x{i}" for i in range(len(columns))], columns)


def _typed_grid(names: list[str], columns: list[pa.Array]) -> Grid:
    if not columns or not len(columns[0]):
        raise InputError("The file has no rows of data.")
    names = [tidy(name) or f"x{i}" for i, name in enumerate(names)]
    return Grid(names, list(map(_numbers_or_text, columns)), np.arange(1, len(columns[0]) + 1))


def _numbers_or_text(column: pa.Array) -> pa.Array:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if pa.types.is_decimal(column.type):
        return column.cast(pa.float64())
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Lists, records and raw bytes.
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())


def _sheet_rows(path: Path, sheet: str | None, decimal: str | None) -> list[Row]:
    pages = _workbook(path, computed=False).worksheets
    filled = {page.title: page for page in pages if any(set(row) - {None} for row in page.values)}
    if not filled:
        return []
    visible = [title for title, page in filled.items() if page.sheet_state == "visible"]
    # Beside a table, a sheet of one column is a page of notes.
    tables = [title for title in visible if filled[title].max_column > filled[title].min_column] or visible
    if sheet is None and len(tables) == 1:
        sheet = tables[0]
        log.info("Reading sheet %r.", sheet)
    if sheet not in filled:
        problem = "The workbook has several sheets" if sheet is None else f"No sheet {sheet!r} holds data"
        raise InputError(f"{problem}. Pass {' or '.join(option('sheet', title) for title in filled)}.")
    page = filled[sheet]
    if formulas := [cell.coordinate for row in page for cell in row if cell.data_type == "f"]:
        page = _workbook(path, computed=True)[sheet]
    for address in formulas:
        if page[address].value is None and page[address].data_type == "n":
            raise InputError(
                f"The formula in {address} has no stored result. "
                "Open the workbook in a spreadsheet program and save it."
            )
    # A value merged down over several rows belongs to each of them.
    merged = {
        (row, area.min_col): page.cell(area.min_row, area.min_col).value
        for area in page.merged_cells.ranges
        if area.min_col == area.max_col
        for row in range(area.min_row, area.max_row + 1)
    }
    cells = np.array(
        [[_as_typed(merged.get((c.row, c.column), c.value), decimal) for c in row] for row in page],
        dtype=object,
    )
    cells = cells[:, (cells != "").any(axis=0)]
    return [Row(number, row) for number, row in enumerate(cells.tolist(), start=1)]


def _workbook(path: Path, computed: bool) -> openpyxl.Workbook:
    # The warnings are about styles and charts, which hold no data.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return openpyxl.load_workbook(path, data_only=computed)


def _as_typed(value: object, decimal: str | None) -> str:
    """Spell a sheet's cell as text, so that true numbers and numbers stored as text are read alike."""
    if isinstance(value, float):
        return repr(value).replace(".", decimal or ".")
    return "" if value is None else str(value)


def _delimited_rows(path: Path, sep: str | None, decimal: str | None, encoding: str) -> Iterator[Row]:
    number = 1
    try:
        with path.open(encoding=encoding, newline="") as file:
            lines = list(islice(file, _HEAD_ROWS))
            if lines and (excel_hint := re.fullmatch(r"sep=(.)[\r\n]*", lines[0])):
                sep, lines[0] = sep or excel_hint[1], "\n"
            sep = _SEPARATOR_NAMES.get(sep, sep) if sep else _sniff_separator(lines, decimal)
            if len(sep) != 1 or sep in '"\r\n':
                raise InputError(f"dataset.sep must be one character, tab or space, not {sep!r}.")
            # Unlike pandas, this parser tells a short row from empty cells, and keeps count of the lines.
            reader = csv.reader(chain(lines, file), delimiter=sep, skipinitialspace=True, strict=True)
            for cells in reader:
                yield Row(number, cells)
                number = reader.line_num + 1
    except UnicodeError as error:
        raise InputError(
            f"The file is not {encoding.removesuffix('-sig')} text. Name its encoding, for example "
            f"{option('encoding', 'cp1252')} (Windows) or {option('encoding', 'utf-16')}."
        ) from error
    except LookupError as error:
        raise InputError(f"{option('encoding', encoding)} is not a known text encoding.") from error
    except csv.Error as error:
        raise InputError(
            f"Row {number} cannot be split into cells ({error}). Check its quotation marks, and dataset.sep."
        ) from error


def _sniff_separator(lines: list[str], decimal: str | None) -> str:
    lines = [line.strip(" \r\n") for line in lines if line.strip()]
    unquoted = re.sub(r'"[^"]*"', "x", "\n".join(lines)).split("\n")
    # Only marks found in many lines are offered: the sniffer would settle for one in a title or a remark.
    marks = "\t;|" if decimal == "," else "\t;|,"
    common = [mark for mark in marks if sum(mark in line for line in unquoted) * 2 >= len(unquoted)]
    common = common or [mark for mark in marks if mark in unquoted[-1] and mark in "".join(unquoted[-2:-1])]
    if len(common) > 1:
        sample = "\n".join(lines)[:_SNIFFED_CHARACTERS]
        dialect = clevercsv.Detector().detect(sample, delimiters=common)
        # Decimal commas make a comma look regular too, but then the first line has fewer of them.
        sniffed = dialect.delimiter if dialect else None
        regular = [mark for mark in common if len({line.count(mark) for line in unquoted}) == 1]
        return sniffed if sniffed and (sniffed != "," or regular in ([], [","])) else (regular or common)[0]
    if common:
        return common[0]
    if decimal == "," and any('"' in line and "," in bare for line, bare in zip(lines, unquoted, strict=False)):
        return ","  # Decimal commas inside quotes.
    spaced = [line.split() for line in unquoted if " " in line]
    if len(spaced) * 2 > len(unquoted) and any(map(looks_like_number, spaced[-1])) and " " in unquoted[0]:
        return " "
    return ";" if decimal == "," else ","


def _text_grid(rows: Iterable[Row], header: int | None, expected: Sequence[str], decimal: str | None) -> Grid:
    filled = (row for row in rows if "".join(row.cells).strip())
    head = [Row(row.number, list(map(tidy, row.cells))) for row in islice(filled, _HEAD_ROWS + (header or 0))]
    if not head:
        raise InputError("The file is empty.")
    top, start = find_header(head, header, expected)
    if header is None and (first := top.number if top else start) > head[0].number:
        log.info("Skipped the lines above row %d as titles; dataset.header=N sets the row of names.", first)
    head = [row for row in head if row.number >= start]
    if top and head and not "".join(head[0].cells).strip("-="):
        log.info("Skipped row %d, which holds only dashes.", head.pop(0).number)

    # In batches, because Python's strings take several times the memory of Arrow's.
    body = chain(head, filled)
    numbers: list[int] = []
    batches = []
    while batch := list(islice(body, _BATCH_ROWS)):
        numbers += [row.number for row in batch]
        batches.append(pa.array([row.cells for row in batch], pa.large_list(pa.large_string())))
    if not batches:
        raise InputError("The file has no rows of data.")
    return _without_totals(_rectangle(top, pa.concat_arrays(batches), np.array(numbers)), decimal)


def _rectangle(top: Row | None, rows: pa.Array, numbers: np.ndarray) -> Grid:
    """Cut rows into named columns. Only empty cells may be absent from a row's end, or surplus."""
    cells, offsets = pc.utf8_trim_whitespace(rows.values), rows.offsets.to_numpy()
    lengths = np.diff(offsets)
    filled_at = np.where(pc.binary_length(cells).to_numpy() > 0, np.arange(1, len(cells) + 1), 0)
    reaches = np.maximum.reduceat(filled_at, offsets[:-1]) - offsets[:-1]

    def column(i: int) -> pa.Array:
        return cells.take(pa.array(offsets[:-1] + i, mask=lengths <= i)).cast(pa.string()).fill_null("")

    names = top.cells if top else [""] * lengths[0]
    if top and len(names) == 1 and reaches.max() == 2 and matches(cells, r"^(-?\d*|NA)$").all():
        raise InputError(
            f"Row {numbers[reaches.argmax()]} has two cells under one name. If it holds a decimal comma, "
            f"pass {option('decimal', ',')}; otherwise name both columns."
        )
    one_name_short = (lengths == len(names) + 1).all() and reaches.max() > len(names)
    if one_name_short and 1 < len(rows) == len(column(0).unique()) and not matches(column(0), _FRACTION).any():
        names = ["", *names]  # R's write.table leaves the row names out of the header.
    needed = max((i + 1 for i, name in enumerate(names) if name), default=min(len(names), reaches.max()))
    if (ragged := (lengths < needed) | (reaches > len(names))).any():
        at = ragged.argmax()
        raise InputError(
            f"Row {numbers[at]} has {lengths[at]} cells, but row {top.number if top else numbers[0]} has "
            f"{len(names)}. Mend or delete the row, or set the separator (as in {option('sep', ';')}) or "
            "the row of names (dataset.header=N)."
        )
    kept = {i: column(i) for i in range(len(names))}
    kept = {i: text for i, text in kept.items() if names[i] or pc.any(pc.not_equal(text, "")).as_py()}
    names = [names[i] or ("rownames" if top and i == 0 else f"x{i}") for i in kept]
    return Grid(names, list(kept.values()), numbers)


def _without_totals(grid: Grid, decimal: str | None) -> Grid:
    """Drop a last row that is called a total and does hold a sum of the rows above."""
    last_row = [column[-1].as_py() for column in grid.columns]
    if not any(re.fullmatch(r"(?i)(grand )?(totals?|sum|summe|gesamt):?", cell) for cell in last_row):
        return grid
    for column in grid.columns:
        values, _ = to_numbers(column, decimal)
        if len(values) > 2 and values[-1] != 0 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3):
            log.info("Skipped row %d, which holds totals.", grid.row_numbers[-1])
            return Grid(grid.names, [column[:-1] for column in grid.columns], grid.row_numbers[:-1])
    return grid
