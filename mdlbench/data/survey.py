"""One pass over a stream, for a bounded sample that stands for all its rows, in whatever order they come."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mdlbench.data.columns import asked_kinds, infer_kind
from mdlbench.data.stream import Piece, Stream, check_same_columns, join_pieces
from mdlbench.data.weights import count_scale
from mdlbench.errors import InputError
from mdlbench.families import FAMILIES
from mdlbench.limits import LIMITS, check_limit

# The size of the sample.
MOST_ROWS = 2**18
_MOST_NUMBERS = 2**22
_FEWEST_ROWS = 8192

_EXTREMES = 16  # rows that are kept from each end of a column
_BOUNDING_ROWS = 8192
_FEW_VALUES = 16  # a column of numbers with fewer may prove to hold categories
_CATEGORIES = "categories in a column of a stream"


class Survey(NamedTuple):
    """The rows of lowest key are a priority sample (Duffield, Lund and Thorup, 2007). Notable rows are always kept."""

    piece: Piece
    keys: np.ndarray  # a uniform draw, over the row's weight
    notable: np.ndarray
    rows: int
    mass: float
    digest: int  # of all rows, if it was asked for
    threshold: float = np.inf  # the lowest key that was not drawn

    @classmethod
    def of(cls, piece: Piece, random: np.random.Generator, digest: int = 0) -> "Survey":
        rows, mass = len(piece.weights), float(piece.weights.sum())
        return cls(piece, random.random(rows) / piece.weights, np.zeros(rows, bool), rows, mass, digest)

    @property
    def columns(self) -> int:
        return max(self.piece.frame.shape[1], 1)

    @property
    def whole(self) -> bool:
        return self.threshold == np.inf

    @property
    def is_drawn(self) -> np.ndarray:
        return self.keys < self.threshold

    @property
    def count_scale(self) -> float:
        return count_scale(self.rows, self.mass)

    def drawn(self) -> Piece:
        """The random rows alone, weighted as a table of their own."""
        piece = self.piece.take(self.is_drawn)
        weights = np.maximum(piece.weights, 1 / self.threshold)
        alike = weights.min() == weights.max() and not self.whole
        return piece._replace(
            weights=np.ones_like(weights) if alike else weights * self.mass / self.rows / weights.mean()
        )

    def standing_for_all(self) -> Piece:
        """Every kept row, with the count of those that it stands for."""
        if self.whole:
            return self.piece._replace(weights=self.count_scale * self.piece.weights)
        weights = np.where(self.notable, self.piece.weights, np.maximum(self.piece.weights, 1 / self.threshold))
        return self.piece._replace(weights=weights * (self.count_scale * self.mass / weights.sum()))


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of so many of the least values that are not NaN. The earlier wins a tie."""
    some = values[:: len(values) // _BOUNDING_ROWS + 1]
    bound = np.partition(some, count)[count]  # no less than the bound among all values, and far quicker to find
    near = np.flatnonzero(values <= (np.inf if np.isnan(bound) else bound))
    return near[np.argsort(values[near], kind="stable")[:count]]


def _holds_numbers(kind: str) -> bool:
    return kind in FAMILIES and not FAMILIES[kind].has_levels


def _notable(frame: pd.DataFrame, family: str | Mapping, extremes: int) -> Iterator[np.ndarray]:
    """The ends of each column of numbers, where distant groups lie; and the first row of each category."""
    for name, values, kind in asked_kinds(frame, family):
        numbers = values.dtype.kind in "iuf" and (kind == "auto" or _holds_numbers(kind))
        if numbers:
            column = np.ascontiguousarray(values.to_numpy(float, na_value=np.nan))
            yield from (_least(column, extremes), _least(-column, extremes))
        # Numbers of many values are no categories, which the first rows mostly show.
        if not numbers or (kind == "auto" and values.iloc[: 8 * _FEW_VALUES].nunique() < _FEW_VALUES):
            firsts = np.flatnonzero(~values.duplicated())
            if not numbers and len(firsts) > LIMITS[_CATEGORIES][0]:
                numbers = _holds_numbers(infer_kind(name, values) if kind == "auto" else kind)  # written as text
                check_limit(_CATEGORIES, 0 if numbers else values.nunique(), f"Column {name!r}: ")
            yield firsts[:_FEW_VALUES] if numbers else firsts


def most_kept(columns: int) -> int:
    """The rows of a sample."""
    return min(MOST_ROWS, max(_MOST_NUMBERS // columns, _FEWEST_ROWS))


def _thinned(survey: Survey, family: str | Mapping, size: int) -> Survey:
    """Keep the `size` rows of lowest key, and the notable ones."""
    threshold = min(survey.threshold, np.partition(survey.keys, size)[size])
    extremes = min(size // (16 * survey.columns) + 1, _EXTREMES)  # so that they add about an eighth at most
    notable = np.zeros(len(survey.keys), bool)
    for positions in _notable(survey.piece.frame, family, extremes):
        notable[positions] = True
    kept = np.flatnonzero(notable | (survey.keys < threshold))
    return survey._replace(
        piece=survey.piece.take(kept), keys=survey.keys[kept], notable=notable[kept], threshold=threshold
    )


def combine_surveys(surveys: list[Survey], family: str | Mapping, size: int | None = None) -> Survey:
    """The survey of their rows, one stream after another."""
    joined = Survey(
        piece=join_pieces([each.piece for each in surveys]),
        keys=np.concatenate([each.keys for each in surveys]),
        notable=np.concatenate([each.notable for each in surveys]),
        rows=sum(each.rows for each in surveys),
        mass=sum(each.mass for each in surveys),
        digest=sum(each.digest for each in surveys) % 2**64,
        threshold=min(each.threshold for each in surveys),
    )
    size = size or most_kept(joined.columns)
    return _thinned(joined, family, size) if len(joined.keys) > size else joined


def _digest(piece: Piece) -> int:
    """A sum over the rows, so that their order does not matter."""
    hashes = pd.util.hash_pandas_object(piece.frame, index=False).to_numpy()
    return int(pd.util.hash_array(hashes ^ piece.weights.view(np.uint64)).sum())


def survey(stream: Stream, family: str | Mapping, random: np.random.Generator, digests: bool = False) -> Survey | None:
    """None if it has no rows. How the rows are cut into batches makes no difference."""
    found: list[Survey] = []
    for piece in stream:
        if not found:  # the first piece is kept as it is, so it must be a copy
            piece = piece.take(np.arange(len(piece.weights)))
        found = [combine_surveys([*found, Survey.of(piece, random, _digest(piece) if digests else 0)], family)]
    return found[0] if found else None


def survey_of_all(surveys: list[Survey | None], family: str | Mapping) -> Survey:
    """Combine the surveys of all processes. One that had no rows gave None."""
    if not (found := {index: each for index, each in enumerate(surveys) if each}):
        raise InputError("The batches hold no rows, or none with any weight.")
    for index, each in found.items():
        check_same_columns(each.piece.frame.columns, found[min(found)].piece.frame.columns, f"Process {index}")
    return combine_surveys(list(found.values()), family)
