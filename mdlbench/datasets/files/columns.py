"""Decide what one column is: numbers, categories, or nothing to fit a model to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mdlbench.datasets.files import cells
from mdlbench.datasets.files.declarations import DATE, NOMINAL, ORDINAL, Declaration
from mdlbench.datasets.files.options import more_missing, option
from mdlbench.errors import InputError

ROW_NAMES, IDENTIFIER, FREE_TEXT, DATES, EMPTY = "row names", "identifier", "free text", "dates", "empty"

_ROW_NAMES_NAME = re.compile(r"(?i)row[._ ]?names?|unnamed: 0|__index_level_\d+__|\.\.\.1")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|#)|.*[a-z](Id|ID)")
# "Sales to date" are no date.
_DATE_NAME = re.compile(r"(?!(?i:.+to[\W_]?date))((?i:(.*[\W_])?date([\W_].*)?)|.*[a-z]Date)")
# "39.1 mm" or "70 kg", but not a seat or a code such as "12B".
_WITH_UNIT = r"^[-+−]?(\d+ |\d*[.,]\d+ ?)[\pL°%‰][\pL°%/²³]{0,6}$"
_FEW_LABELS = 20
# A short run from 0 is more often a count, as in a frequency table.
_SHORTEST_COUNTER_FROM = {0: 20, 1: 5}
_WORDS_IN_A_SENTENCE = 4
# Under a name like "date": a spreadsheet's days, and Unix seconds and milliseconds, from 1990 to 2040.
_DATE_COUNTS = ((32_874, 51_136), (631e6, 2209e6), (631e9, 2209e9))


def _could_be_dates(numbers: np.ndarray) -> bool:
    if any(first <= numbers.min() and numbers.max() < last for first, last in _DATE_COUNTS):
        return True
    digits = pd.Series(np.unique(numbers)).map("{:.0f}".format)  # as in 20240131, perhaps with a time of day
    return bool(digits.str.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d(\d{4}|\d{6})?)?").all())


@dataclass
class RawColumn:
    name: str
    content: pa.ChunkedArray
    row_numbers: np.ndarray
    decimal: str | None
    missing: list[str]  # the user's codes
    numeric: bool  # whether it must be numbers
    declared: Declaration
    codes_by_column: Mapping[str, list[str]]  # of the whole table, which advice must not drop

    @cached_property
    def _as_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        return cells.to_numbers(self.content, self.decimal)

    @cached_property
    def _coded(self) -> np.ndarray:
        return cells.is_among(self.content, self.missing, self._as_numbers[0] if self.missing else None)

    @cached_property
    def text(self) -> pa.ChunkedArray:
        return pc.if_else(self._coded, None, cells.to_text(self.content))

    @cached_property
    def _stays_text(self) -> bool:
        """Declared text, or codes whose leading zeros matter."""
        if self.numeric:
            return False
        if not pa.types.is_string(self.content.type):
            return cells.is_declared_text(self.content)
        if cells.matches(self.content[:100], r"^\d+[.,]\d").any() or not cells.matches(self.content, r"^0\d").any():
            return False
        padded = cells.matches(text := self.text.drop_null(), r"^0\d")
        even = len(pc.binary_length(text).unique()) == 1
        return bool(padded.any() and cells.matches(text, r"^\d+$").all() and (even or padded.mean() > 0.5))

    @cached_property
    def _parsed(self) -> tuple[np.ndarray, np.ndarray]:
        if self._stays_text:
            return np.full(len(self.content), np.nan), self.text.is_valid().to_numpy()
        return np.where(self._coded, np.nan, self._as_numbers[0]), self._as_numbers[1] & ~self._coded

    @cached_property
    def _words(self) -> pa.Array:
        """The cells that are not numbers in any notation."""
        unread = self.text.filter(self._parsed[1])
        return unread if self._stays_text else unread.filter(~cells.matches(unread, cells.NUMBER_LIKE))

    @cached_property
    def _too_varied_for_categories(self) -> bool:
        text = self.text.drop_null()
        distinct = len(text.unique())
        return len(self.text) > 2 and (distinct == len(text) or distinct > max(_FEW_LABELS, len(text) / 2))

    @cached_property
    def _carries_units(self) -> bool:
        """Measurements typed with their unit. A few values, such as doses, are categories."""
        distinct = self.text.drop_null().unique()
        many = self._too_varied_for_categories or len(distinct) > _FEW_LABELS
        return bool(many and not self._stays_text and cells.matches(distinct, _WITH_UNIT).mean() > 0.5)

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether the column is meant as numbers, even if some cells are not."""
        values, stray = self._parsed
        if not stray.any() or self._carries_units:
            return True
        # Most cells can be one word, such as "<LOD", in a column that is still a measurement.
        distinct_numbers = len(pd.unique(values[np.isfinite(values)]))
        n_numbers = np.isfinite(values).sum() + stray.sum() - len(self._words)
        return bool(n_numbers >= len(self._words) or distinct_numbers > len(self._words.unique()))

    def reason_to_leave_out(self) -> str | None:
        values, stray = self._parsed
        present = values[~np.isnan(values)]
        if not stray.any() and not len(present):
            return EMPTY
        if self.declared.measure == DATE:
            return DATES
        whole = bool((present == np.round(present)).all())
        if _ROW_NAMES_NAME.fullmatch(self.name) and whole:
            return ROW_NAMES
        if _IDENTIFIER_NAME.fullmatch(self.name) and whole:
            return IDENTIFIER
        if self.declared.measure == ORDINAL:
            return None
        if not stray.any():
            counts = self._as_numbers[0]  # a row's number may be a missing code too
            if len(counts) >= _SHORTEST_COUNTER_FROM.get(counts[0], np.inf) and (np.diff(counts) == 1).all():
                return IDENTIFIER
            return DATES if _DATE_NAME.fullmatch(self.name) and _could_be_dates(present) else None
        text = self.text.drop_null()
        distinct = text.unique()
        if cells.matches(distinct, cells.DATE).mean() > 0.5:
            return DATES
        # Codes such as ticket numbers have many words among the numbers; a slip of the hand has few.
        if self.holds_numbers and len(self._words.unique()) <= max(_FEW_LABELS, len(text) / 10):
            return None
        if self._too_varied_for_categories and not self._carries_units:
            n_words = pc.mean(pc.count_substring(distinct, " ")).as_py() + 1
            return FREE_TEXT if n_words >= _WORDS_IN_A_SENTENCE else IDENTIFIER
        return None

    def numbers(self) -> np.ndarray:
        values, stray = self._parsed
        if stray.any():
            raise InputError(self._explain_stray_cells())
        if (infinite := np.isinf(values)).any():
            raise InputError(f"{self._cell(infinite)} is infinite. Correct it, or leave it empty as missing.")
        return values

    def weights(self) -> np.ndarray:
        if (wrong := ~((values := self.numbers()) >= 0)).any():
            raise InputError(f"{self._cell(wrong)} is no weight. Give every row one, of 0 or more.")
        return values

    def categories(self) -> np.ndarray:
        return cells.to_categories(self.text, self.decimal)

    def checked_categories(self, spellings: dict[str, str]) -> np.ndarray:
        """Refuse labels that are nearly the same: red and Red are a slip, but Aa and aa are genotypes.

        `spellings` keeps the first of each, from piece to piece.
        """
        labels = self.categories()
        if self.declared.measure in (NOMINAL, ORDINAL):  # the file lists them, so they are no slip
            return labels
        for label in pd.Series(labels, dtype=object).value_counts(sort=True).index:
            if re.match(cells.SHEET_ERROR, label):
                raise InputError(f"{self._cell(labels == label)} is a spreadsheet's error. {self._or_missing(label)}")
            if (usual := spellings.setdefault(cells.fold(label), label)) != label:
                raise InputError(
                    f"{self._cell(labels == label)} differs from {usual!r} only in letter case or form. "
                    f"Spell them alike, or pass {option('categorical', [self.name])} to keep them apart."
                )
        return labels

    def in_declared_order(self, values: np.ndarray) -> np.ndarray | pd.Categorical:
        """Its numbers or its categories: as ordered levels, if the file orders values of that kind."""
        is_ordered = self.declared.measure == ORDINAL and bool(self.declared.order) == (values.dtype == object)
        return self.declared.ranked(values, self.missing) if is_ordered else values

    def _cell(self, where: np.ndarray) -> str:
        at = where.argmax()
        return f"Row {self.row_numbers[at]}, column {self.name!r}: {self.content[at].as_py()!r}"

    def _or_missing(self, cell: str) -> str:
        mend = more_missing(self.missing, self.codes_by_column, [(self.name, cell)])
        return f"Correct it, or pass {mend} if it marks a missing value."

    def _explain_stray_cells(self) -> str:
        stray = self._parsed[1]
        as_categories = f"If the column holds categories, pass {option('categorical', [self.name])}."
        readings = [
            f"{option('decimal', mark)} if {example} is how this file writes numbers"
            for mark, example in ((",", "1,5 or 1.234,5"), (".", "1.5 or 1,234.5"))
            if mark != self.decimal and not cells.to_numbers(self.text.filter(stray)[:1], mark)[1].any()
        ]
        if readings:
            return f"{self._cell(stray)} is not read as a number. Pass {', or '.join(readings)}."
        if self._carries_units:
            return f"{self._cell(stray)} holds a unit. Move the unit to the column's name. {as_categories}"
        if cells.matches(first := self.text.filter(stray)[:1], _WITH_UNIT)[0]:
            return f"{self._cell(stray)} has a flag or a unit after its number. Move that to a column of its own."
        others = f" (nor are {stray.sum() - 1} more cells)" if stray.sum() > 1 else ""
        message = f"{self._cell(stray)} is not a number{others}. {self._or_missing(first[0].as_py())}"
        if stray[0] and not stray.all():
            row = int(self.row_numbers[0])
            message += f" If the row holds units or questions, pass {option('skip', [row])}; if it holds the column "
            message += f"names, {option('header', row)}."
        return f"{message} {as_categories}"
