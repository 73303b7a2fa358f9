"""What a user says about a table's columns, and the `Schema` that follows from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mdlbench.data.columns import describe_columns, with_ordinals
from mdlbench.data.declared import declared_columns
from mdlbench.data.schema import Schema
from mdlbench.families import GAUSSIAN
from mdlbench.families.base.column import Column

Bounding: TypeAlias = Mapping[Any, Sequence[float | None]] | Sequence[float | None] | None
WIDEST_FULL = 64  # the most Gaussian columns for which `covariance_type="auto"` is full


@dataclass(frozen=True)
class TableOptions:
    """The first six are the estimators' arguments of the same names."""

    family: str | Mapping = GAUSSIAN
    covariance_type: str = "full"
    n_factors: int = 0
    bounds: Bounding = None
    zero_inflated: Sequence[str | int] | None = None
    standardize: bool = True
    names: Sequence[str] | None = None  # of the columns of an array; by default their positions
    finds_ordinals: bool = False  # whether the family "auto" may be ordinal

    def _columns(self, table: np.ndarray | pd.DataFrame) -> tuple[Column, ...]:
        if isinstance(table, pd.DataFrame):
            family = with_ordinals(table, self.family) if self.finds_ordinals else self.family
            return describe_columns(table, family)
        names = range(table.shape[-1]) if self.names is None else self.names
        return tuple(Column(name, GAUSSIAN) for name in names)

    def schema_of(self, table: np.ndarray | pd.DataFrame) -> Schema:
        """An array must hold Gaussian columns alone."""
        columns = declared_columns(self._columns(table), table, self.bounds, self.zero_inflated)
        if self.covariance_type == "factor":
            return Schema(columns, "diag").with_factors(int(self.n_factors))
        if self.covariance_type != "auto":
            return Schema(columns, self.covariance_type)
        continuous = sum(column.kind == GAUSSIAN for column in columns)
        return Schema(columns, "full" if continuous <= WIDEST_FULL else "diag")
