"""A user's table piece by piece, from a file or a folder, with every column used alike in all pieces."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mdlbench import progress
from mdlbench.datasets.files.cells import fold
from mdlbench.datasets.files.columns import EMPTY
from mdlbench.datasets.files.folders import files_in, partitions
from mdlbench.datasets.files.grids import Grid, NoRowsError
from mdlbench.datasets.files.interpretation import Decisions, Table, interpret
from mdlbench.datasets.files.pieces import Cut, cuts, unlogged
from mdlbench.datasets.files.reader import naming, read_table, request
from mdlbench.errors import InputError

_DECIDING_ROWS = 50_000


def _with_names(grid: Grid, names: list[str], first: Path) -> Grid:
    if (own := grid.table.column_names) == names:
        return grid
    places = {fold(name): place for place, name in enumerate(own)}
    if len(own) != len(names) or sorted(places) != sorted(map(fold, names)):
        lacks, more = ([name for name in a if name not in b][:10] for a, b in ((names, own), (own, names)))
        raise InputError(f"The columns differ from those at the start of {first}: it lacks {lacks}, and adds {more}.")
    table = grid.table.select([places[fold(name)] for name in names])
    new_names = dict(zip(table.column_names, names, strict=True))
    declared = {new_names[name]: said for name, said in grid.declared.items() if name in new_names}
    return Grid(table.rename_columns(names), grid.row_numbers, declared)


def _with_constants(grid: Grid, constants: Mapping[str, pa.Scalar]) -> Grid:
    """With a column for each of these that the file itself lacks."""
    if not constants:
        return grid
    table, own = grid.table, set(map(fold, grid.table.column_names))
    for name in (name for name in constants if fold(name) not in own):
        table = table.append_column(name, pa.repeat(constants[name], len(table)))
    return grid._replace(table=table)


def _without_row_count(cut: Cut) -> Cut:
    """pandas stores an unnamed index of integers only where it has gaps, and so in only some files of a folder."""
    table = cut.grid.table
    if cut.index_levels == 1 and table.column_names[0] == "rownames" and pa.types.is_integer(table[0].type):
        return Cut(cut.grid._replace(table=table.remove_column(0)), 0, cut.share)
    return cut


def _joined(found: list[tuple[Path, Cut]]) -> Grid:
    """Rows of other files than the first say so in their numbers."""
    tables, columns = [cut.grid.table for _, cut in found], []
    for each in zip(*(table.columns for table in tables), strict=True):
        kind = each[0].type if len({column.type for column in each}) == 1 else pa.string()
        columns.append(pa.chunked_array([chunk for column in each for chunk in column.cast(kind).chunks], kind))
    numbers = [
        cut.grid.row_numbers
        if path == found[0][0]
        else np.array([f"{n} of {path}" for n in cut.grid.row_numbers], object)
        for path, cut in found
    ]
    declared = found[0][1].grid.declared
    if found[0][0] != found[-1][0]:  # each file orders its own levels, and is read again by itself
        declared = {name: said._replace(order=()) for name, said in declared.items()}
    return Grid(pa.table(columns, tables[0].column_names), np.concatenate(numbers), declared)


class StreamedTable:
    """The first rows decide what each column is; for one that is empty there, the first piece in which it is not.

    `options` are those of `read_table`. Columns that it `may_lack` are read as empty, and listed in `absent`.
    """

    def __init__(self, path: str | Path, may_lack: Sequence[str] = (), in_seconds: bool = True, **options: Any) -> None:
        asked = request(**(read_table.__kwdefaults__ or {}) | options)
        self._request = asked._replace(reading=asked.reading._replace(in_seconds=in_seconds))
        self._decisions, self._may_lack, self.absent = Decisions(), may_lack, list[str]()
        self.path = Path(path).expanduser()
        with naming(path):
            self.files = files_in(self.path)
            self._sizes = {file: file.stat().st_size for file in self.files}
        self._partitions = partitions(self.path, self.files)
        found, rows, rest = [], 0, self._cuts(quiet=False)
        for file, cut in rest:
            found.append((file, cut))
            if (rows := rows + len(cut.grid.table)) >= _DECIDING_ROWS:
                break
        if not rows:
            raise InputError(f"{path}: The {'folder' if Path(path).is_dir() else 'file'} has no rows of data.")
        self._first_grid = _joined(found)
        self.first = self._table(found[0][0], found[0][1]._replace(grid=self._first_grid))
        self._is_whole = len(self.files) == 1 and cut.share == 1
        while EMPTY in self.first.left_out.values() and (more := next(rest, None)):
            self.first = self._table(*more)

    def _cuts(self, quiet: bool = True) -> Iterator[tuple[Path, Cut]]:
        names: list[str] = []
        for number, file in enumerate(self.files):
            keys = {name: values[number] for name, values in self._partitions.items()}
            with naming(file), suppress(*[NoRowsError] * (len(self.files) > 1)):
                rest = cuts(file, self._request.reading)
                while True:
                    with unlogged(quiet or file != self.files[0]):
                        if not (cut := next(rest, None)):
                            break
                    cut = _without_row_count(cut) if len(self.files) > 1 else cut
                    grid = _with_constants(cut.grid, keys)
                    if not names:
                        names = grid.table.column_names
                        present = set(map(fold, names))
                        self.absent = [name for name in self._may_lack if fold(name) not in present]
                    gaps = dict.fromkeys(self.absent, pa.scalar(None, pa.string()))
                    yield file, cut._replace(grid=_with_constants(_with_names(grid, names, self.files[0]), gaps))

    def _table(self, file: Path, cut: Cut) -> Table:
        with naming(file):
            return interpret(cut.grid, cut.index_levels, self._request, self._decisions)

    def tables(self, title: str | None = None) -> Iterator[tuple[Path, Table]]:
        """One pass, with each piece's file. The title names it on the progress bar."""
        return ((file, table) for file, _, table in self.pieces(title))

    def pieces(self, title: str | None = None) -> Iterator[tuple[Path, Grid, Table]]:
        """As `tables`, with all the cells that each was read from."""
        if self._is_whole:
            yield self.files[0], self._first_grid, self.first
            return
        self._decisions.suspects.rows.clear()
        before = dict(zip(self.files, np.cumsum([0, *self._sizes.values()]).tolist(), strict=False))
        with progress.step(title or "Reading", sum(self._sizes.values()), "B") as step:
            for file, cut in self._cuts():
                yield file, cut.grid, self._table(file, cut)
                step.done = before[file] + round(cut.share * self._sizes[file])

    def row_name(self, position: int) -> str:
        """The number in its file of a row that is counted from 0 through all pieces."""
        for file, cut in self._cuts():
            if position < len(numbers := cut.grid.row_numbers):
                return f"{numbers[position]}{f' of {file}' if len(self.files) > 1 else ''}"
            position -= len(numbers)
        raise IndexError(position)
