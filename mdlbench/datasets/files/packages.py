"""The files of SPSS, Stata and SAS. pyreadstat reads all three; pandas mixes up the columns of those that R writes."""

import io
import re
from importlib import import_module
from typing import Any

import pandas as pd

from mdlbench.datasets.files.cells import tidy
from mdlbench.datasets.files.declarations import DATE, NOMINAL, ORDINAL, SCALE, Declaration
from mdlbench.limits import check_table_size

# Dates and durations are stored as numbers, and only their display format tells them from measurements.
_SPSS_DATES = "[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR"
_SAS_DATES = (
    "DATE(TIME|AMPM)?|DAY|DOWNAME|MON(NAME|TH|YY)|QTRR?|YEAR|YYMON|JUL(IAN|DAY)|WEEK(DAT[EX]|DAY|[UVW])|WORDDAT[EX]|"
    "YYWEEK[UVW]|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|MDYAMPM|TIMEAMPM|TOD|"
    "(B|E|IS)8601[A-Z]+|NLDAT[A-Z]+|NLTIM[A-Z]+|EURDF[A-Z]+|MINGUO|NENGO|H(EB)?DATE"
)
_DATE_FORMAT = re.compile(rf"(?i:({_SPSS_DATES}|{_SAS_DATES})[\d.]*)|%-?(t[^g]|d).*")  # the last are Stata's
_DURATION_FORMAT = re.compile(r"(?i)([DM]?TIME|HHMM|MMSS|HOUR)[\d.]*")  # in seconds


def _labels(about: Any, name: str) -> dict[float | str, str]:
    """Without those of the codes that the file declares missing, such as Stata's .a."""
    gaps, is_text = about.missing_ranges.get(name, ()), about.readstat_variable_types[name] == "string"
    return {
        code: tidy(label)
        for code, label in about.variable_value_labels.get(name, {}).items()
        if isinstance(code, str) == is_text and not any(gap["lo"] <= code <= gap["hi"] for gap in gaps)
    }


def _declaration(about: Any, name: str) -> Declaration:
    if _DATE_FORMAT.fullmatch(about.original_variable_types[name] or ""):
        return Declaration(DATE)
    labels, measure = _labels(about, name), about.variable_measure.get(name)
    # SPSS guesses a measure for every column, so it counts only where someone has also written labels.
    is_stated = labels and measure in (NOMINAL, ORDINAL, SCALE) and about.readstat_variable_types[name] != "string"
    return Declaration(measure if is_stated else None, labels)


def read_package(kind: str, file: io.BytesIO, **options: object) -> tuple[pd.DataFrame, dict[str, Declaration]]:
    """The codes, with NaN where the file declares a gap, and what it says of each column."""
    read_file = getattr(import_module("pyreadstat"), f"read_{kind}")  # which is slow to import

    def read(**more: object) -> tuple[pd.DataFrame, Any]:
        file.seek(0)
        return read_file(file, **options, **more)

    about = read(metadataonly=True, **{"user_missing": True} if kind == "sav" else {})[1]
    check_table_size(about.number_rows or 0, about.number_columns)
    frame, formats = read()[0], about.original_variable_types
    if durations := [name for name, own in formats.items() if _DURATION_FORMAT.fullmatch(own or "")]:
        frame[durations] = read(usecols=durations, disable_datetime_conversion=True)[0]  # or they wrap at 24 hours
    return frame, {name: _declaration(about, name) for name in frame}
