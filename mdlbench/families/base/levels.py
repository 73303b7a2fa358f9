"""Columns of categories: finding their levels, and turning values into codes and back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mdlbench.arrays import Array
from mdlbench.families.base.column import Column, plain
from mdlbench.families.base.independent import Independent, interior

_LEVELS_SHOWN = 8


@dataclass(frozen=True, kw_only=True)
class WithLevels(Independent):
    """A column's numbers are the codes 0, 1, … of its `Column.levels`."""

    has_levels = True

    @classmethod
    def find_levels(cls, name: str | int, values: pd.Series) -> tuple:
        """A column of pandas' categorical type keeps its unused categories, so that a split may lack some."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            return tuple(map(plain, values.cat.categories))
        distinct = map(plain, values.dropna().unique())
        return tuple(sorted(distinct, key=lambda level: (isinstance(level, str), level)))

    @classmethod
    def encode(cls, column: Column, values: pd.Series) -> np.ndarray:
        code_of = {level: code for code, level in enumerate(column.levels)}
        if column.levels == ("false", "true"):  # as the file reader spells what pandas reads as booleans
            code_of |= {False: 0, True: 1}
        codes = values.astype(object).map(code_of).to_numpy(float)
        known = ", ".join(map(repr, column.levels[:_LEVELS_SHOWN]))
        if len(column.levels) > _LEVELS_SHOWN:
            known += ", …"
        mend = "Set it to missing, or fit on rows that include it"
        column.refuse(values, np.isnan(codes), f"an unseen category (known: {known}). {mend}")
        return codes

    @classmethod
    def decode(cls, column: Column, numbers: np.ndarray) -> np.ndarray:
        return pd.Series(column.levels).to_numpy()[numbers.astype(int)]

    def variances(self, means: Array) -> Array:
        return interior(means) * interior(1 - means)
