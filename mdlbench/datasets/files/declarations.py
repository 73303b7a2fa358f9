"""What a file says of a column beside its values: its level of measurement, and the labels of its codes."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from mdlbench.datasets.files import cells

NOMINAL, ORDINAL, SCALE, DATE = "nominal", "ordinal", "scale", "date"


def _spelled(code: float | str) -> str:
    return code if isinstance(code, str) else repr(float(code)).removesuffix(".0")


class Declaration(NamedTuple):
    measure: str | None = None  # one of the four above
    labels: Mapping[float | str, str] = {}  # by code
    order: tuple[str, ...] = ()  # of an ordinal column of text

    def with_codes(self, missing: list[str]) -> list[str]:
        """The caller's missing values, and the codes of those that are labels."""
        return [*missing, *(_spelled(code) for code, label in self.labels.items() if label in missing)]

    def _means_categories(self, codes: list[float | str]) -> bool:
        """A label on a few of its values is only a remark on a column of numbers."""
        if any(isinstance(code, str) for code in codes):
            return True
        share = sum(code in self.labels for code in codes) / max(len(codes), 1)
        return share > 0.5 if self.measure == NOMINAL else self.measure is None and share == 1

    def labelled(self, content: pa.ChunkedArray, missing: list[str], asked: bool) -> pa.ChunkedArray | None:
        """The labels in place of the codes, if these stand for categories or the caller has `asked` for text."""
        if not self.labels:
            return None
        codes = content.to_pandas().astype(object).mask(cells.is_among(content, missing))
        seen = codes.dropna().unique().tolist()
        if not (asked or self._means_categories(seen)):
            return None
        # A shared label is told apart by the file's list of labels, so that a part of its rows reads the same.
        names = {code: _spelled(code) for code in seen} | {code: own for code, own in self.labels.items() if own}
        uses = Counter(names.values())
        names = {code: f"{own} ({_spelled(code)})" if uses[own] > 1 else own for code, own in names.items()}
        return pa.chunked_array([pa.array(codes.map(names).astype(object), pa.string()).dictionary_encode()])

    def ranked(self, values: np.ndarray, missing: list[str]) -> pd.Categorical:
        """An ordinal column's numbers or texts, with every level that the file knows of, in order."""
        if self.order:
            known = pa.chunked_array([self.order])
            levels = pd.unique(cells.to_categories(known.filter(~cells.is_among(known, missing)), None))
        else:
            known = pa.chunked_array([list(self.labels)], pa.float64())
            levels = np.union1d(values[~np.isnan(values)], known.filter(~cells.is_among(known, missing)))
        return pd.Categorical(values, levels, ordered=True)
