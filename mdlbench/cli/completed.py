"""A file's own cells, with a model's values in their gaps. A Parquet file stays one, and any other becomes CSV."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mdlbench.atomic import replacing
from mdlbench.cli.saved_model import FileForModel, ReadPiece
from mdlbench.datasets.files.interpretation import locate
from mdlbench.datasets.files.pieces import parquet_batches
from mdlbench.datasets.files.typed import PARQUET, TICKS_A_SECOND
from mdlbench.report.spreadsheets import writing_csv


def _as_text(values: pd.Series) -> pd.Series:
    """Of any type, spelled as Arrow would write it."""
    return pd.Series(pa.array(values).cast(pa.string()).to_numpy(zero_copy_only=False), values.index, object)


class CsvCopies:
    suffix = ".csv"
    writing = staticmethod(writing_csv)

    def __init__(self, file: FileForModel) -> None:
        self._file = file

    def _column(self, observed: pd.Series, filled: pd.Series) -> pd.Series:
        if observed.dtype.kind != "f":
            return _as_text(observed).fillna(_as_text(filled))
        numbers = observed.fillna(filled.astype(float))
        # The columns that are copied keep their decimal mark, so these must have it too.
        return _as_text(numbers).str.replace(".", ",").astype(object) if self._file.decimal == "," else numbers

    def completer(self, piece: ReadPiece) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """The function from the model's completed columns to all columns of the file."""
        cells, observed = piece.grid.table, piece.table.frame
        name_at = {place: name for name, place in locate(cells.column_names, list(observed)).items()}
        copied = {
            place: pd.Series(column.cast(pa.string()).to_numpy(), dtype=object)
            for place, column in enumerate(cells.columns)
            if place not in name_at
        }

        def completed(filled: pd.DataFrame) -> pd.DataFrame:
            columns = copied | {place: self._column(observed[name], filled[name]) for place, name in name_at.items()}
            return pd.DataFrame(dict(sorted(columns.items()))).set_axis(cells.column_names, axis=1)

        return completed


class ParquetCopies:
    suffix = ".parquet"

    def __init__(self, file: FileForModel) -> None:
        self._file, self._batches = file, parquet_batches(file.source.path)
        self._rows_read = 0

    def _stored(self, row_numbers: np.ndarray) -> pa.Table:
        """Read on to these rows of the next piece, which begins and ends with a batch. They count from 1."""
        first, batches = self._rows_read + 1, []
        while self._rows_read < row_numbers[-1]:
            batch, _ = next(self._batches)
            batches.append(batch)
            self._rows_read += len(batch)
        return pa.Table.from_batches(batches).take(row_numbers - first)

    @staticmethod
    @contextmanager
    def writing(path: Path) -> Iterator[Callable[[pa.Table], None]]:
        with replacing(path) as temporary, ExitStack() as stack:
            writers: list[pq.ParquetWriter] = []  # one, once the first rows have shown the schema

            def add(table: pa.Table) -> None:
                if not writers:
                    writers.append(stack.enter_context(pq.ParquetWriter(temporary, table.schema)))
                writers[0].write_table(table)

            yield add

    def _in_type(self, filled: pd.Series, kind: pa.DataType) -> pa.Array:
        if pa.types.is_integer(kind) and filled.dtype.kind == "f":
            limits = np.iinfo(kind.to_pandas_dtype())
            filled = filled.clip(limits.min, limits.max)
        values = pa.array(filled)
        if pa.types.is_duration(kind):
            ticks = TICKS_A_SECOND[kind.unit] if self._file.in_seconds else 1
            return self._in_type(filled * ticks, pa.int64()).cast(kind)
        if pa.types.is_floating(values.type) and (pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
            values = pc.round(values, getattr(kind, "scale", 0))
        return values.cast(kind)

    def _column(self, stored: pa.ChunkedArray, is_gap: pd.Series, filled: pd.Series) -> pa.Array:
        if pa.types.is_null(stored.type):
            return pa.array(filled)
        if not pa.types.is_dictionary(stored.type):
            return pc.if_else(is_gap.to_numpy(), self._in_type(filled.where(is_gap), stored.type), stored)
        values = self._column(stored.cast(stored.type.value_type), is_gap, filled).combine_chunks()
        levels = pa.concat_arrays([stored.combine_chunks().dictionary, values.unique()]).unique()  # in their order
        codes = pc.index_in(values, levels).cast(stored.type.index_type)
        return pa.DictionaryArray.from_arrays(codes, levels, ordered=stored.type.ordered)

    def completer(self, piece: ReadPiece) -> Callable[[pd.DataFrame], pa.Table]:
        """The function from the model's completed columns to all columns of the file."""
        cells, is_gap = self._stored(piece.grid.row_numbers), piece.table.frame.isna()
        for name in self._file.source.absent:
            cells = cells.append_column(name, pa.nulls(len(cells)))
        places = locate(cells.column_names, list(is_gap))

        def completed(filled: pd.DataFrame) -> pa.Table:
            table = cells
            for name, place in places.items():
                column = self._column(cells[place], is_gap[name], filled[name])
                table = table.set_column(place, cells.field(place).with_type(column.type), column)
            return table

        return completed


def copies_of(file: FileForModel) -> CsvCopies | ParquetCopies:
    path = file.source.path
    return ParquetCopies(file) if path.is_file() and path.suffix.lower() in PARQUET else CsvCopies(file)
