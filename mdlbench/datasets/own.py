"""A user's table as a sample: its file read, and a family chosen for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.datasets.files import Table, read_table
from mdlbench.datasets.sample import Sample
from mdlbench.errors import InputError, RowError
from mdlbench.tables.columns import describe_columns, ordinal_looking, with_ordinals
from mdlbench.tables.kinds import GAUSSIAN, KINDS, ORDINAL


def as_sample(
    table: Table, family: str | Mapping = "auto", complete_rows: bool = False, find_ordinals: bool = False
) -> Sample:
    frame, left_out = table.frame.rename(columns=str), dict(table.left_out)
    if family == GAUSSIAN:
        text = [name for name, values in frame.items() if not pd.api.types.is_numeric_dtype(values)]
        left_out |= dict.fromkeys(text, "text, and dataset.family is gaussian")
        frame = frame.drop(columns=text)
    kept = frame.notna().all(axis=1).to_numpy() if complete_rows else np.ones(len(frame), bool)
    frame = frame[kept].reset_index(drop=True)
    if frame.empty:
        raise InputError(f"Nothing is left to model: {frame.shape[0]} rows of {frame.shape[1]} columns.")
    # The reader has decided what is text, even where it looks like numbers.
    frame = frame.astype({name: "category" for name, kind in frame.dtypes.items() if kind == np.dtype(object)})
    family = with_ordinals(frame, family) if find_ordinals else family
    columns, ordinal = describe_columns(frame, family), tuple(ordinal_looking(frame, family))
    families = {str(column.name): column.kind for column in columns}
    gaussian = set(families.values()) == {GAUSSIAN}
    for column in columns:
        values = frame[column.name]
        try:
            numbers = KINDS[column.kind].encode(column, values)
        except RowError as error:
            if table.row_numbers is None:
                raise
            raise error.in_file(table.row_numbers[kept]) from None
        if column.levels:  # declaring every category lets a split score those that its training rows lack
            frame[column.name] = pd.Categorical(values, column.levels, ordered=column.kind == ORDINAL)
        elif not pd.api.types.is_numeric_dtype(values):
            frame[column.name] = numbers
    labels, classes = (None, ()) if table.labels is None else pd.factorize(table.labels[kept])
    return Sample(
        values=frame.to_numpy(float, na_value=np.nan) if gaussian else frame,
        names=tuple(frame.columns),
        labels=labels,
        families=None if gaussian else families,
        left_out=left_out,
        carried=carried_columns(table)[kept].reset_index(drop=True),
        weights=None if table.weights is None else table.weights.to_numpy()[kept],
        ordinal_looking=ordinal,
        classes=tuple(map(str, classes)),
    )


def carried_columns(table: Table) -> pd.DataFrame:
    return pd.concat([table.identifiers, table.labels, table.weights], axis=1)


def read_file(path: str | None, **options: Any) -> Table:
    if path is None:
        raise InputError("dataset=file needs the file, as in dataset.path=my.csv")
    return read_table(str(path), **options)
