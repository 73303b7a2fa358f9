"""One sheet of a workbook as rows of cells. What calamine does not report is looked up in the sheet's XML."""

import io
import logging
import posixpath
import re
import warnings
from collections.abc import Iterator
from datetime import timedelta
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from mdlbench.datasets.files.grids import Grid, find_table, table_of_rows
from mdlbench.datasets.files.options import Reading, option
from mdlbench.errors import DataWarning, InputError
from mdlbench.limits import check_limit, check_table_size

_FILLED = re.compile(r'<c [^>]*?\br="([A-Z]+)(\d+)"[^>]*>\s*<[vfi]')
_ERROR = re.compile(r'(?s)<c (?=[^>]*\bt="e")[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?(?:<v>([^<]*)|</c>)')
_FORMULA = re.compile(r'<c (?=([^>]*\bt="str")?)[^>]*?\br="(\w+)"[^>]*>\s*<f[^>]*>(?:[^<]*</f>)?\s*(?:<v>([^<]*))?')
_HIDDEN = re.compile(r'<row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')


def _column(letters: str) -> int:
    return sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def _parts(file: io.BytesIO) -> dict[str, bytes]:
    with ZipFile(file) as archive:
        check_limit("bytes in a file", sum(member.file_size for member in archive.infolist()))
        return {member.filename: archive.read(member) for member in archive.infolist()}


def _repacked(parts: dict[str, bytes]) -> io.BytesIO:
    """calamine's zip reader refuses sound archives over extra fields, such as timestamps, which zipfile ignores."""
    with ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    file.seek(0)
    return file


def _links(parts: dict[str, bytes], source: str) -> Iterator[tuple[str, str, str]]:
    """The identifier, type and path of each part that this one refers to. The package itself is ""."""
    folder, name = posixpath.split(source)
    for link in fromstring(parts[posixpath.join(folder, "_rels", f"{name}.rels")]):
        path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        yield link.attrib["Id"], link.attrib["Type"], path


def _sources(parts: dict[str, bytes]) -> tuple[bytes, dict[str, str]]:
    """The workbook's own XML, and each sheet's by its title, without namespace prefixes."""
    book = next(path for _, kind, path in _links(parts, "") if kind.endswith("/officeDocument"))
    paths = {link: path for link, _, path in _links(parts, book)}
    sheets = fromstring(parts[book]).findall(".//{*}sheet")
    by_title = {own.attrib["name"]: paths[link] for own in sheets for key, link in own.items() if key.endswith("}id")}
    return parts[book], {title: re.sub(r"(</?)\w+:", r"\1", parts[path].decode()) for title, path in by_title.items()}


def _choose_sheet(book: CalamineWorkbook, filled: dict[str, list], sheet: str | None) -> str:
    visible = [
        own.name for own in book.sheets_metadata if own.visible == SheetVisibleEnum.Visible and own.name in filled
    ]
    # Beside a table, a sheet of one column is a page of notes.
    tables = [title for title in visible if len(dict(filled[title])) > 1] or visible
    if sheet is None and len(tables) == 1:
        logging.getLogger(__name__).info("Reading sheet %r.", sheet := tables[0])
    if sheet not in filled:
        problem = "The workbook has several sheets" if sheet is None else f"No sheet {sheet!r} holds data"
        choices = " or ".join(option("sheet", title) for title in filled)
        raise InputError(f"{problem}. Pass {choices}." if filled else "The file is empty.")
    return sheet


def _as_typed(value: object, decimal: str | None) -> str:
    """Spell a cell as text, so that true numbers and numbers stored as text are read alike."""
    value = value.total_seconds() if isinstance(value, timedelta) else value
    return repr(value).removesuffix(".0").replace(".", decimal or ".") if isinstance(value, float) else str(value)


def read_workbook(file: io.BytesIO, reading: Reading) -> Grid:
    settings, sources = _sources(parts := _parts(file))
    filled = {title: _FILLED.findall(xml) for title, xml in sources.items() if re.search("<(v|is)>", xml)}
    book = CalamineWorkbook.from_filelike(_repacked(parts))
    xml = sources[title := _choose_sheet(book, filled, reading.sheet)]
    if addresses := filled[title]:  # calamine would fill the whole rectangle
        check_table_size(int(addresses[-1][1]), max(map(_column, dict(addresses))))
    formulas = _FORMULA.findall(xml)
    # XlsxWriter stores 0 for every formula, and asks for all to be worked out on opening.
    pending = b'fullCalcOnLoad="1"' in settings and {own[2] for own in formulas} == {"0"}
    if unsolved := [address for is_text, address, result in formulas if pending or not (result or is_text)]:
        mend = "Open the workbook in a spreadsheet program, recalculate it and save it"
        raise InputError(f"The formula in {unsolved[0]} has no stored result. {mend}.")
    page = book.get_sheet_by_name(title, load_merged_cells=True)
    cells = np.array([[_as_typed(cell, reading.decimal) for cell in row] for row in page.to_python(False)], object)
    for letters, row, error in _ERROR.findall(xml):
        cells[int(row) - 1, _column(letters) - 1] = error
    for (top, left), (bottom, right) in page.merged_cell_ranges or ():
        if left == right < cells.shape[1]:  # a value merged down over several rows belongs to each
            cells[top : bottom + 1, left] = cells[top : top + 1, left]
    grid = find_table(Grid(table_of_rows(cells[:, (cells != "").any(0)].tolist()), np.arange(len(cells)) + 1), reading)
    if hidden := np.intersect1d(np.array(_HIDDEN.findall(xml), int), grid.row_numbers).tolist():
        mend = f"To leave them out, list them, as in {option('skip', [*reading.skip, *hidden[:20]])}"
        warnings.warn(f"{len(hidden):,} hidden rows are read with the others. {mend}.", DataWarning, stacklevel=2)
    return grid
