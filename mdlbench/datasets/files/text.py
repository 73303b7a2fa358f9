"""Delimited text as rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import mode
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from mdlbench.datasets.files.cells import looks_like_number
from mdlbench.datasets.files.grids import HEAD_ROWS, Grid, find_table, table_of_rows
from mdlbench.datasets.files.options import Reading, option
from mdlbench.errors import InputError
from mdlbench.limits import check_table_size

_BLOCK, _SNIFFED_CHARACTERS = 2**24, 20_000
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
UNIT_SEPARATOR = "\x1f"  # stands in for what the parser cannot split on


@contextmanager
def decoding(file: IO[bytes], encoding: str) -> Iterator[IO[str]]:
    try:
        text = io.TextIOWrapper(file, encoding)
    except LookupError as error:
        raise InputError(f"{option('encoding', encoding)} is not a known text encoding.") from error
    try:
        with text:
            yield text
    except UnicodeError as error:
        examples = f"{option('encoding', 'cp1252')} (Windows) or {option('encoding', 'utf-16')}"
        raise InputError(f"The file is not {encoding.removesuffix('-sig')} text. Pass {examples}.") from error


def decoded(file: IO[bytes], encoding: str) -> str:
    with decoding(file, encoding) as text:
        return text.read()


def read_text(file: io.BytesIO, reading: Reading) -> tuple[Grid, str]:
    """The table, and the separator that it was split on."""
    text, sep = decoded(file, reading.encoding), reading.sep
    if excel_hint := re.match(r"sep=(.)(?=\n)", text):
        sep, text = sep or excel_hint[1], text[excel_hint.end() :]
    lines = text[:_BLOCK].split("\n", HEAD_ROWS)[:HEAD_ROWS]
    lines = [line.strip(" ") for number, line in enumerate(lines, 1) if line.strip() and number not in reading.skip]
    sep = _SEPARATOR_NAMES.get(sep, sep) if sep else _sniff_separator(lines, reading.decimal)
    if len(sep) != 1 or sep in '"\r\n':
        raise InputError(f"dataset.sep must be one character, tab or space, not {sep!r}.")
    text += "\n\n"  # so that an unclosed quote always swallows a line
    if sep == " ":
        text = re.sub(rf"[ \t]*+({_QUOTED}|[^ \t\n]+)[ \t]*", rf"\1{UNIT_SEPARATOR}", text)
        text, sep = text.replace(f"{UNIT_SEPARATOR}\n", "\n"), UNIT_SEPARATOR
    elif not sep.isascii():
        text, sep = text.replace(sep, UNIT_SEPARATOR), UNIT_SEPARATOR
    if '"' in text and ' "' in text:  # the first search is much the faster
        text = re.sub(rf"(?m)(^|{re.escape(sep)}) *+({_QUOTED})", r"\1\2", text)
    return find_table(_split(text, sep, reading), reading), sep


def _split(text: str, sep: str, reading: Reading) -> Grid:
    """A cell is null where its row has ended. Rows of another width than most, such as titles, are put back."""
    head = re.sub(_QUOTED, "", text[:_BLOCK]).split("\n", HEAD_ROWS)[:HEAD_ROWS]
    width, odd = mode([line.count(sep) + 1 for line in head if line] or [1]), {}
    check_table_size(lines := text.count("\n"), width)

    def set_aside(row: InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    types = dict.fromkeys(map(str, range(width)), pa.string())
    blocks = ReadOptions(column_names=list(types), block_size=_BLOCK, use_threads=False)  # threads lose row numbers
    rules = ParseOptions(
        delimiter=sep, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
    )
    try:
        table = read_csv(pa.BufferReader(text.encode()), blocks, rules, ConvertOptions(column_types=types))
    except pa.ArrowInvalid:
        _first_lines(text, sep, reading)
        raise
    places = np.arange(len(table) + len(odd))
    numbers = places + 1 if len(places) == lines else _first_lines(text, sep, reading)
    if odd:
        others = list(csv.reader(odd.values(), delimiter=sep))
        check_table_size(lines, max(map(len, others)))
        table = pa.concat_tables([table, table_of_rows(others)], promote_options="default")
        table = table.take(np.argsort(np.append(np.delete(places, list(odd)), list(odd))))
    return Grid(table, reading.in_file(numbers))


def _first_lines(text: str, sep: str, reading: Reading) -> np.ndarray:
    """The line on which each row starts. A cell that spans lines may be a stray quote, which is refused."""
    reader, starts = csv.reader(io.StringIO(text), delimiter=sep, strict=True), [1]
    try:
        starts.extend(reader.line_num + 1 for _ in reader)
    except csv.Error as error:
        row, mend = reading.in_file(np.array(starts[-1])), "Check its quotation marks, and dataset.sep"
        raise InputError(f"Row {row} cannot be split into cells ({error}). {mend}.") from error
    return np.array(starts[:-1])


def _sniff_separator(lines: list[str], decimal: str | None) -> str:
    unquoted = re.sub(r'"[^"]*"', "x", "\n".join(lines)).split("\n")
    # Only marks found in many lines are offered: the sniffer would settle for one in a title or a remark.
    marks = "\t;|" if decimal == "," else "\t;|,"
    common = [mark for mark in marks if sum(mark in line for line in unquoted) * 2 >= len(unquoted)]
    common = common or [mark for mark in marks if mark in unquoted[-1] and mark in "".join(unquoted[-2:-1])]
    if len(common) > 1:
        from clevercsv import Detector  # which takes a third of a second, and most files have only one such mark

        dialect = Detector().detect("\n".join(lines)[:_SNIFFED_CHARACTERS], delimiters=common)
        # Decimal commas make a comma look regular too, but then the first line has fewer of them.
        sniffed = dialect.delimiter if dialect else None
        regular = [mark for mark in common if len({line.count(mark) for line in unquoted}) == 1]
        return sniffed if sniffed and (sniffed != "," or regular in ([], [","])) else (regular or common)[0]
    if common:
        return " " if common == ["\t"] and _tabs_only_align(unquoted) else common[0]
    if decimal == "," and any('"' in line and "," in bare for line, bare in zip(lines, unquoted, strict=False)):
        return ","  # Decimal commas inside quotes.
    spaced = [words for line in unquoted if len(words := line.split()) > 1]
    if len(spaced) * 2 > len(unquoted) and any(map(looks_like_number, spaced[-1])) and len(unquoted[0].split()) > 1:
        return " "
    return ";" if decimal == "," else ","


def _tabs_only_align(lines: list[str]) -> bool:
    """Whether white space gives even rows, where tabs give uneven ones or leave several numbers in a cell."""
    lines = lines[["\t" in line for line in lines].index(True) :]
    uneven = len({line.count("\t") for line in lines}) > 1
    crowded = re.search(r"(\d |\.\d+) +-?\.?\d", lines[-1])
    return len({len(line.split()) for line in lines}) == 1 and bool(uneven or crowded)
