"""A user's table as a sample: its file read, and a family chosen for each column."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.data.columns import describe_columns, ordinal_looking, with_ordinals
from mdlbench.data.stream import joined_frames
from mdlbench.datasets.files import Table, read_table
from mdlbench.datasets.files.cells import fold
from mdlbench.datasets.sample import Sample
from mdlbench.datasets.splits import PART_NAMES, TEST, TRAIN, VALIDATION
from mdlbench.errors import InputError, RowError
from mdlbench.families import FAMILIES, GAUSSIAN, ORDINAL
from mdlbench.families.base.column import plain


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    own: dict[str, Any] = {"frame": joined_frames([table.frame for table in tables])}
    for name in ("labels", "identifiers", "weights", "groups", "outcomes"):
        each = [getattr(table, name) for table in tables]
        own[name] = None if any(one is None for one in each) else pd.concat(each, ignore_index=True)
    numbers = [table.row_numbers for table in tables if table.row_numbers is not None]
    return replace(tables[0], row_numbers=np.concatenate(numbers) if numbers else None, **own)


def _units(groups: pd.Series) -> np.ndarray:
    if groups.hasnans:
        raise InputError(f"Column {groups.name!r} is the group, and {groups.isna().sum():,} rows lack it. Fill it in.")
    return pd.factorize(groups)[0]


def _check_groups_apart(groups: pd.Series, parts: np.ndarray) -> None:
    """A model that has seen a group's other rows scores far better than it would on a new group."""
    names = groups.map(lambda name: fold(str(name).removesuffix(".0")), na_action="ignore")
    found = pd.Series(parts).groupby(names.to_numpy()).unique()
    if len(shared := found[found.map(len) > 1]):
        name, places = groups[names == shared.index[0]].iloc[0], [PART_NAMES[part] for part in shared.iloc[0]]
        raise InputError(
            f"The group {plain(name)!r} of column {groups.name!r} has rows for {' and for '.join(places)}; "
            f"{len(shared):,} of {len(found):,} groups are parted so. Give each group to one part, or remove "
            "dataset.group to test on groups that the models have seen."
        )


def _is_numbers(values: pd.Series) -> bool:
    """Also the codes of an ordinal column."""
    is_ranked = isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered
    return pd.api.types.is_numeric_dtype(values.cat.categories if is_ranked else values)


def as_sample(
    read: Table | Mapping[int, Table],
    family: str | Mapping = "auto",
    complete_rows: bool = False,
    find_ordinals: bool = False,
) -> Sample:
    """From a table, or from that of each part of a fixed split."""
    tables = {TRAIN: read} if isinstance(read, Table) else read
    table, parts = _joined(list(tables.values())), np.repeat(list(tables), [len(own.frame) for own in tables.values()])
    frame, left_out = table.frame.rename(columns=str), dict(table.left_out)
    if family == GAUSSIAN:
        text = [name for name, values in frame.items() if not _is_numbers(values)]
        left_out |= dict.fromkeys(text, "text, and dataset.family is gaussian")
        frame = frame.drop(columns=text)
    kept = frame.notna().all(axis=1).to_numpy() if complete_rows else np.ones(len(frame), bool)
    frame = frame[kept].reset_index(drop=True)
    if frame.empty:
        raise InputError(f"Nothing is left to model: {frame.shape[0]} rows of {frame.shape[1]} columns.")
    for part in tables.keys() - set(parts[kept].tolist()):
        raise InputError(f"No row is left for {PART_NAMES[part]}.")
    if table.groups is not None and len(tables) > 1:
        _check_groups_apart(table.groups[kept], parts[kept])
    # The reader has decided what is text, even where it looks like numbers.
    frame = frame.astype({name: "category" for name, kind in frame.dtypes.items() if kind == np.dtype(object)})
    stated = with_ordinals(frame, family, guess=False)
    family = with_ordinals(frame, stated, guess=find_ordinals)
    columns, ordinal = describe_columns(frame, family), tuple(ordinal_looking(frame, family))
    families = {str(column.name): column.kind for column in columns}
    gaussian = set(families.values()) == {GAUSSIAN}
    for column in columns:
        values = frame[column.name]
        try:
            numbers = FAMILIES[column.kind].encode(column, values)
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
        row_numbers=None if table.row_numbers is None else table.row_numbers[kept],
        guessed=tuple(name for name, kind in stated.items() if kind == "auto"),
        weights=None if table.weights is None else table.weights.to_numpy()[kept],
        ordinal_looking=ordinal,
        classes=tuple(map(str, classes)),
        units=None if table.groups is None else _units(table.groups[kept]),
        outcomes=() if table.outcomes is None else tuple(table.outcomes),
        parts=parts[kept] if len(tables) > 1 else None,
    )


def carried_columns(table: Table) -> pd.DataFrame:
    groups = None if table.groups is None or table.groups.equals(table.labels) else table.groups
    carried = pd.concat([table.identifiers, table.labels, table.weights, groups], axis=1)
    if table.outcomes is None:
        return carried
    return pd.concat([carried.drop(columns=list(table.outcomes), errors="ignore"), table.outcomes], axis=1)


def check_file_keys(path: object, options: dict[str, Any]) -> None:
    if path is None:
        raise InputError("dataset=file needs the file, as in dataset.path=my.csv")
    for unknown in options.keys() - signature(read_table).parameters.keys():
        raise InputError(f"Nothing reads dataset.{unknown}. --cfg job lists a file's keys.")


def read_file(
    path: str | None, test_path: str | None = None, validation_path: str | None = None, **options: Any
) -> Table | dict[int, Table]:
    """The file's table; or, with more paths, that of each part, with the columns and their types of the first."""
    check_file_keys(path, options)
    table = read_table(str(path), **options)
    others = {part: str(own) for part, own in {VALIDATION: validation_path, TEST: test_path}.items() if own is not None}
    if not others:
        return table
    if len({Path(own).expanduser().resolve() for own in (str(path), *others.values())}) <= len(others):
        raise InputError("dataset.path, dataset.validation_path and dataset.test_path must be different files.")
    names, texts = list(table.frame), [name for name, values in table.frame.items() if not _is_numbers(values)]
    options |= {"columns": names, "categorical": texts, "numeric": [name for name in names if name not in texts]}
    tables = {TRAIN: table}
    for part, own in others.items():
        more = read_table(own, **options)
        for name in more.left_out.keys() & set(names):
            raise InputError(f"{own}: column {name!r} is {more.left_out[name]}, but {path} has values for it.")
        rows = np.array([f"{row} of {own}" for row in np.asarray(more.row_numbers)], object)
        tables[part] = replace(more, row_numbers=rows)
    return tables
