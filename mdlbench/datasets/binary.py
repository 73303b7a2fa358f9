"""The binary density benchmark of Lowd and Davis (2010) and Van Haaren and Davis (2012), from the user's own copy."""

from pathlib import Path

import numpy as np
import pandas as pd

from mdlbench.datasets.files import read_table
from mdlbench.errors import InputError


def _part(folder: Path, table: str, part: str) -> pd.DataFrame:
    name = f"{table}.{part}.data"
    if not (found := sorted(path for path in folder.rglob("*.data*") if path.name.lower() in (name, f"{name}.gz"))):
        raise InputError(f"{folder} holds neither {name} nor {name}.gz.")
    read = read_table(found[0], header=0)
    if read.left_out:
        raise InputError(f"{found[0]} must hold 0s and 1s alone, with no header; but it has {read.left_out}.")
    if not (valid := read.frame.isin([0, 1]).all(axis=1)).all():
        raise InputError(f"Row {np.asarray(read.row_numbers)[valid.argmin()]} of {found[0]} is not all 0s and 1s.")
    return read.frame.astype(int).astype(pd.CategoricalDtype([0, 1]))


def standard_split(folder: str | None, table: str) -> tuple[pd.DataFrame, ...]:
    """The training, validation and testing rows."""
    if folder is None:
        raise InputError(
            f"The binary tables are not bundled. Pass dataset.folder=DIR, where DIR holds {table}.train.data."
        )
    return tuple(_part(Path(str(folder)).expanduser(), str(table).lower(), part) for part in ("train", "valid", "test"))
