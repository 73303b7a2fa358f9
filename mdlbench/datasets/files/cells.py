"""How numbers, dates, categories and missing values are spelled in the cells of a table.

Columns are Arrow arrays, so that a million cells take one call.
"""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "?", ".")
# Among words these are answers ("None" beside "Mild"), so they are missing only among numbers.
MISSING_NUMBER = ("None", "-", "--", "–", "—", "n.a.", "N.A.", "*")
SHEET_ERROR = r"^#(REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!|SPILL!|CALC!)$"

_THOUSANDS_MARKS = "' \xa0\u202f"  # besides the point and the comma
# A number in any country's notation, perhaps with a currency or per cent sign.
NUMBER_LIKE = (
    rf"^[-+−(]?[$€£]? ?[-−]?(\d+([.,{_THOUSANDS_MARKS}]\d{{3}})*([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)? ?[%$€£)-]?$"
)
_PLAIN_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)$"

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d:?(\d\d)?)?"
_DAYS = (
    r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
    r"\d{1,2}[-/.]\d{1,2}[-/.](\d\d|\d{4})",
    rf"(19|20)\d\d[- ](0[1-9]|1[0-2]|{_MONTH})",
    rf"(\d{{1,2}}[-. ]+)?{_MONTH}[-, ]+(\d\d|\d{{4}})",
    rf"{_MONTH} \d{{1,2}},? \d{{4}}",
)
DATE = rf"(?i)^(({'|'.join(_DAYS)})([t, ]+{_TIME})?|{_TIME})$"


def is_declared_text(column: pa.Array) -> bool:
    return bool(pa.types.is_dictionary(column.type))


def looks_like_number(cell: str) -> bool:
    return re.match(NUMBER_LIKE, cell) is not None


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Return which cells match; a missing cell never does."""
    return pc.match_substring_regex(text, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def blank_out(text: pa.Array, spellings: tuple[str, ...]) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(spellings)), None, text)


def tidy(text: str) -> str:
    """Remove the differences that cannot be seen on a screen."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip().strip("\ufeff\0")


def fold(text: str) -> str:
    """Return a key shared by spellings that are probably meant as the same word."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().rstrip(".")


def to_text(column: pa.Array) -> pa.Array:
    """Return the cells as text, with null for the missing ones."""
    return blank_out(column.cast(pa.string()), ("",) if is_declared_text(column) else MISSING)


def to_numbers(column: pa.Array, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells as float64, and which of them hold something that is no number (these are NaN)."""
    stray = np.zeros(len(column), dtype=bool)
    if pa.types.is_string(column.type) or is_declared_text(column):
        text = _with_decimal_points(blank_out(column.cast(pa.string()), MISSING + MISSING_NUMBER), decimal)
        with suppress(pa.ArrowInvalid):
            text[:100].cast(pa.float64())  # a cast is slow to fail
            return text.cast(pa.float64()).to_numpy(zero_copy_only=False), stray
        readable = matches(text := pc.replace_substring(text, "−", "-"), _PLAIN_NUMBER)
        stray = ~readable & text.is_valid().to_numpy(zero_copy_only=False)
        column = pc.if_else(readable, text, None)
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), stray


def is_among(column: pa.ChunkedArray, codes: list[str], numbers: np.ndarray | None = None) -> np.ndarray:
    """Return which cells are one of the codes, by their text or by their value. Pass `numbers` if they are parsed."""
    if not codes:
        return np.zeros(len(column), bool)
    numbers = to_numbers(column, None)[0] if numbers is None else numbers
    same_value = np.isin(numbers, to_numbers(pa.array(codes), None)[0])
    return same_value | pc.is_in(column.cast(pa.string()), pa.array(codes)).to_numpy()


def _with_decimal_points(text: pa.Array, decimal: str | None) -> pa.Array:
    # 1,234 has two readings, so thousands marks are understood only once the decimal mark is stated.
    if decimal is None:
        return text
    other_mark = "." if decimal == "," else ","
    thousands = f"[{other_mark}{_THOUSANDS_MARKS}]"
    grouped = matches(text, rf"^[-+−]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal}]\d*)?$")
    if grouped.any():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, thousands, ""), text)
    if decimal == ",":
        # A point left over contradicts the option, so the cell is made unreadable.
        text = pc.replace_substring(pc.replace_substring(text, ".", "?"), ",", ".")
    return text


def to_categories(text: pa.Array, decimal: str | None) -> np.ndarray:
    """Return the cells as an object array of text and NaN, spelled alike whatever wrote the file."""
    encoded = text.dictionary_encode().combine_chunks()
    whole_number = re.compile(rf"^(-?\d+)[{decimal or '.'}]0+$")
    labels = [whole_number.sub(r"\1", tidy(label)) for label in encoded.dictionary.to_pylist()]
    labels = [label.lower() if label.lower() in ("true", "false") else label for label in labels]
    return np.array([*labels, np.nan], dtype=object)[encoded.indices.fill_null(-1).to_numpy()]
