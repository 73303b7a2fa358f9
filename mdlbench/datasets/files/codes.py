"""Numbers such as −999, which may be measurements or may mark gaps. Only the caller can say which."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mdlbench.datasets.files.options import more_missing, option
from mdlbench.errors import DataWarning, InputError

_TYPICAL = re.compile(r"-?(9+[789]|9{2,}\.9+|777+|888+|3276[78]|214748364[78])|-(9|77|88|200|999\.25)|65535")
_MOST_CODES, _PLACES_NAMED = 6, 5
_USUAL_SPAN = (0, 500)  # stands in for a column with too few other values


def _spelled(code: float) -> str:
    return f"{code:.10g}"


def _without_codes(values: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The values that are left when typical codes are peeled off both ends, and those codes."""
    rest, codes = values[~np.isnan(values)], list[float]()
    while len(rest) and len(codes) < _MOST_CODES:
        if not (ends := [end for end in {rest.min(), rest.max()} if _TYPICAL.fullmatch(_spelled(end))]):
            break
        rest, codes = rest[~np.isin(rest, ends)], codes + ends
    return rest, codes


@dataclass
class Suspects:
    """What the pieces of a table so far have shown."""

    spans: dict[str, tuple[float, float]] = field(default_factory=dict)  # of each column's other values
    rows: Counter = field(default_factory=Counter)  # that hold each code, in this pass
    told: set[tuple[str, float]] = field(default_factory=set)

    def _far_codes(self, name: str, values: np.ndarray) -> list[float]:
        """Those that lie far outside the other values, or are the only ones below 0."""
        rest, codes = _without_codes(values)
        if len(rest := np.append(rest, self.spans.get(name, ()))) > 1:
            self.spans[name] = rest.min(), rest.max()
        low, high = self.spans.get(name, _USUAL_SPAN)
        far = max(high - low, high / 2)
        return [code for code in codes if code < 0 <= low or not low - far <= code <= high + far]

    def check(self, columns: dict[str, np.ndarray], missing: list[str], by_column: Mapping[str, list[str]]) -> None:
        """Stop at a far code in several rows. In one row it is an outlier, of which the user is told."""
        found = [(name, code) for name, values in columns.items() for code in self._far_codes(name, values)]
        for code in {code for _, code in found}:
            self.rows[code] += np.any([columns[name] == code for name, own in found if own == code], 0).sum()

        def as_gaps(places: list[tuple[str, float]]) -> str:
            return more_missing(missing, by_column, [(name, _spelled(code)) for name, code in places])

        if repeated := [(name, code) for name, code in found if self.rows[code] > 1]:
            as_values = option("missing", {**by_column, **{name: [] for name, _ in repeated}} if by_column else [])
            if missing:
                as_values = f"the gaps by column, as in {option('missing', {repeated[0][0]: missing})}"
            raise InputError(
                f"Several rows hold a value far from the rest: {_places(repeated)}. "
                f"If it marks gaps, pass {as_gaps(repeated)}. If it was measured, pass {as_values}."
            )
        if lone := [place for place in found if place not in self.told]:
            self.told.update(lone)
            message = (
                f"Read as a value, though far from the rest: {_places(lone)}. If it marks a gap, pass {as_gaps(lone)}."
            )
            warnings.warn(message, DataWarning, stacklevel=4)


def _places(found: list[tuple[str, float]]) -> str:
    places = ", ".join(f"{_spelled(code)} in column {name!r}" for name, code in found[:_PLACES_NAMED])
    return places + ", …" * (len(found) > _PLACES_NAMED)
