"""A table that comes in batches, again and again, as pieces of a size that suits the work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mdlbench.data.columns import as_frame, plain_table
from mdlbench.data.weights import check_weights
from mdlbench.errors import InputError, RowError

_NUMBERS_A_PIECE = 2**21
_FEWEST_ROWS = 2048
_CONTENTS = {"integer": "numbers", "floating": "numbers", "boolean": "booleans", "string": "text"}


class Piece(NamedTuple):
    frame: pd.DataFrame
    weights: np.ndarray
    positions: np.ndarray  # of the rows in their stream

    @classmethod
    def copy_of(cls, table: Any, sample_weight: ArrayLike | None) -> "Piece":
        """Copy those of a caller's rows that have any weight."""
        table = plain_table(table)
        # Surveys and fits both read a column at a time, so an array's copy has its columns contiguous.
        frame = as_frame(table.copy(order="F")) if isinstance(table, np.ndarray) else as_frame(table).copy()
        weights = check_weights(sample_weight, len(frame))
        piece = cls(frame, np.ones(len(frame)) if weights is None else weights.copy(), np.arange(len(frame)))
        return piece if piece.weights.all() else piece.take(piece.weights > 0)

    def take(self, rows: np.ndarray | slice) -> "Piece":
        return Piece(self.frame.iloc[rows], self.weights[rows], self.positions[rows])

    @property
    def sample_weight(self) -> np.ndarray | None:
        return None if (self.weights == 1).all() else self.weights


def check_same_columns(found: pd.Index, expected: pd.Index, which: str) -> None:
    if not found.equals(expected):
        odd = found.symmetric_difference(expected, sort=False).tolist()
        fault = f"only one of them has {odd[:10]}" if odd else "their order differs"
        raise InputError(f"{which} has other columns than the first: {fault}.")


def _check_contents(frame: pd.DataFrame, earlier: dict[Any, str]) -> None:
    """A reader that guesses each batch's types could make two categories of 1 and "1"."""
    for place, (name, kind) in enumerate(frame.dtypes.items()):
        if kind.kind in "iuf" and earlier.get(name) == "numbers":
            continue
        values = frame.iloc[:, place].dropna()
        found = pd.api.types.infer_dtype(values.cat.categories if kind == "category" else values)
        if len(values) and (content := _CONTENTS.get(found)) and earlier.setdefault(name, content) != content:
            mend = "Give it one type in all, as with dtype= in read_csv"
            raise InputError(f"column {name!r} holds {content}, but {earlier[name]} in an earlier batch. {mend}.")


def _one_order(orders: list[list]) -> list | None:
    """The order of all levels, if these orders of some of them agree and leave no pair open."""
    steps = {step for order in orders for step in pairwise(order)}
    levels = dict.fromkeys(chain.from_iterable(orders))
    with suppress(CycleError):
        merged = list(
            TopologicalSorter({level: [a for a, b in steps if b == level] for level in levels}).static_order()
        )
        return merged if steps.issuperset(pairwise(merged)) else None
    return None


def _common_categories(columns: list[pd.Series]) -> pd.CategoricalDtype | None:
    """Batches may declare different ones, which `concat` would turn into plain values."""
    declared = {column.dtype: None for column in columns if isinstance(column.dtype, pd.CategoricalDtype)}
    if len(declared) == 1 and all(column.dtype in declared for column in columns):
        return None
    each = [column.astype("category").cat.categories for column in columns]
    every = pd.Categorical(each[0].append(each[1:])).categories
    if not (orders := [kind for kind in declared if kind.ordered]):
        return pd.CategoricalDtype(every)
    if every.dtype.kind in "iuf" and all(kind.categories.is_monotonic_increasing for kind in orders):
        return pd.CategoricalDtype(every, ordered=True)
    if (merged := _one_order([list(kind.categories) for kind in orders])) is None or not every.isin(merged).all():
        raise InputError(
            f"Column {columns[0].name!r} is ordered, but its files or batches do not tell one order of all its "
            "categories. Declare them all in each, or read it as unordered, as dataset.categorical does."
        )
    return pd.CategoricalDtype(merged, ordered=True)


def joined_frames(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    declared = {name for frame in frames for name, kind in frame.dtypes.items() if kind == "category"}
    kinds = {name: kind for name in declared if (kind := _common_categories([frame[name] for frame in frames]))}
    return pd.concat([frame.astype(kinds) for frame in frames] if kinds else frames, ignore_index=True)


def join_pieces(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    frames, weights, positions = zip(*pieces, strict=True)
    return Piece(joined_frames(frames), np.concatenate(weights), np.concatenate(positions))


@dataclass
class Stream:
    make_batches: Callable[[], Iterable[Any]]
    weight_column: str | int | None = None
    rows: int | None = None  # known after the first pass

    def _batches(self) -> Iterator[Piece]:
        batches = self.make_batches() if callable(self.make_batches) else None
        if not isinstance(batches, Iterable) or isinstance(batches, np.ndarray | pd.DataFrame):
            raise InputError("make_batches must be a function that gives an iterable of tables, such as lambda: [X].")
        rows, columns = 0, None
        contents: dict[Any, str] = {}
        for number, batch in enumerate(map(plain_table, batches)):
            try:
                if not len(batch):
                    continue
                frame, weights = self._weighed(as_frame(batch))
                if self.rows is None:
                    _check_contents(frame, contents)
            except (TypeError, ValueError) as error:
                raise InputError(f"Batch {number} (counting from 0): {error}") from error
            columns = frame.columns if columns is None else columns
            check_same_columns(frame.columns, columns, f"Batch {number} (counting from 0)")
            for row in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1].tolist():
                raise RowError(rows + row, f"column {self.weight_column!r}: {weights[row]} is no weight of 0 or more.")
            yield Piece(frame, weights, np.arange(rows, rows + len(frame)))
            rows += len(frame)
        if self.rows not in (None, rows):
            raise InputError(
                f"The batches held {self.rows:,} rows at first, and now {rows:,}. Each call of make_batches must give "
                "the same rows from their start: make the generator or the reader inside it."
            )
        self.rows = rows

    def _weighed(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        if self.weight_column is None:
            return frame, np.ones(len(frame))
        if self.weight_column not in frame:
            raise InputError(f"weight_column is {self.weight_column!r}, but the columns are {list(frame)[:20]}.")
        weights = frame[self.weight_column].to_numpy(float, copy=True, na_value=np.nan)
        return frame.drop(columns=self.weight_column), weights

    def __iter__(self) -> Iterator[Piece]:
        """One pass, without the rows of weight 0."""
        held, rows = [], 0
        for batch in self._batches():
            batch = batch if batch.weights.all() else batch.take(batch.weights > 0)
            size = max(_NUMBERS_A_PIECE // max(batch.frame.shape[1], 1), _FEWEST_ROWS)
            for first in range(0, len(batch.weights), size):
                piece = batch.take(np.s_[first : first + size])
                if (rows := rows + len(piece.weights)) < size // 2:
                    held.append(piece._replace(frame=piece.frame.copy()))  # its maker may fill one buffer again
                else:
                    yield join_pieces([*held, piece])
                    held, rows = [], 0
        if held:
            yield join_pieces(held)
