"""The binary density benchmark of Lowd and Davis (2010) and Van Haaren and Davis (2012), from the user's own copy."""

from pathlib import Path

import pandas as pd

from mdlbench.errors import InputError, describe_error


def _part(folder: Path, table: str, part: str) -> pd.DataFrame:
    name = f"{table}.{part}.data"
    if not (found := sorted(path for path in folder.rglob("*.data*") if path.name.lower() in (name, f"{name}.gz"))):
        raise InputError(f"{folder} holds neither {name} nor {name}.gz.")
    try:
        rows = pd.read_csv(found[0], header=None)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{found[0]} cannot be read ({describe_error(error)}). Fetch it again.") from error
    if not (valid := rows.isin([0, 1]).all(axis=1)).all():
        raise InputError(f"Row {valid.argmin() + 1} of {found[0]} is not all 0s and 1s between commas.")
    return rows.astype(pd.CategoricalDtype([0, 1])).add_prefix("x")


def standard_split(folder: str | None, table: str) -> tuple[pd.DataFrame, ...]:
    """The training, validation and testing rows."""
    if folder is None:
        raise InputError(
            f"The binary tables are not bundled. Pass dataset.folder=DIR, where DIR holds {table}.train.data."
        )
    return tuple(_part(Path(str(folder)).expanduser(), str(table).lower(), part) for part in ("train", "valid", "test"))
