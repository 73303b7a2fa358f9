"""Decide what one column is: numbers, categories, or nothing to fit a model to."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mdlbench.datasets.files import cells
from mdlbench.datasets.files.options import option
from mdlbench.errors import InputError

ROW_NAMES, IDENTIFIER, FREE_TEXT, DATES, EMPTY = "row names", "identifier", "free text", "dates", "empty"

_ROW_NAMES_NAME = re.compile(r"(?i)row[._ ]?names?|unnamed: 0|__index_level_\d+__|\.\.\.1")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|#)|.*[a-z](Id|ID)")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?date([\W_].*)?)|.*[a-z]Date")
# "39.1 mm" or "70 kg", but not a seat or a code such as "12B".
_WITH_UNIT = r"^[-+−]?(\d+ |\d*[.,]\d+ ?)[\pL°%‰][\pL°%/²³]{0,6}$"
_FEW_LABELS = 20
# A short run from 0 is more often a count, as in a frequency table.
_SHORTEST_COUNTER_FROM = {0: 20, 1: 5}
_WORDS_IN_A_SENTENCE = 4


@dataclass
class RawColumn:
    name: str
    content: pa.Array
    row_numbers: np.ndarray
    decimal: str | None

    @cached_property
    def text(self) -> pa.Array:
        return cells.to_text(self.content)

    @cached_property
    def _parsed(self) -> tuple[np.ndarray, np.ndarray]:
        return cells.to_numbers(self.content, self.decimal)

    @cached_property
    def _words(self) -> pa.Array:
        """The cells that are not numbers in any notation."""
        unread = self.text.filter(self._parsed[1])
        return unread.filter(~cells.matches(unread, cells.NUMBER_LIKE))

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
        return bool(many and cells.matches(distinct, _WITH_UNIT).mean() > 0.5)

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
        whole = bool((present == np.round(present)).all())
        if _ROW_NAMES_NAME.fullmatch(self.name) and whole:
            return ROW_NAMES
        if _IDENTIFIER_NAME.fullmatch(self.name) and whole:
            return IDENTIFIER
        if not stray.any():
            if len(values) >= _SHORTEST_COUNTER_FROM.get(values[0], np.inf) and (np.diff(values) == 1).all():
                return IDENTIFIER
            # A spreadsheet's day counts, 20240131 and Unix times.
            return DATES if _DATE_NAME.fullmatch(self.name) and present.min() > 10_000 else None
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

    def categories(self) -> np.ndarray:
        return cells.to_categories(self.content, self.decimal)

    def checked_categories(self) -> np.ndarray:
        """Refuse labels that are nearly the same: red and Red are a slip, but Aa and aa are genotypes."""
        labels = self.categories()
        spellings: dict[str, str] = {}
        for label in pd.Series(labels, dtype=object).value_counts(sort=True).index:
            if (usual := spellings.setdefault(cells.fold(label), label)) != label:
                raise InputError(
                    f"{self._cell(labels == label)} differs from {usual!r} only in letter case or form. "
                    f"Spell them alike, or pass {option('categorical', [self.name])} to keep them apart."
                )
        return labels

    def _cell(self, where: np.ndarray) -> str:
        at = where.argmax()
        return f"Row {self.row_numbers[at]}, column {self.name!r}: {self.text[at].as_py()!r}"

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
        others = f" (nor are {stray.sum() - 1} more cells)" if stray.sum() > 1 else ""
        message = f"{self._cell(stray)} is not a number{others}. Correct it, or leave it empty as missing."
        if stray[0] and cells.is_text(self.content) and not stray.all():
            message += (
                f" If the row holds units, delete it; if it holds the column names, pass "
                f"{option('header', int(self.row_numbers[0]))}."
            )
        return f"{message} {as_categories}"
