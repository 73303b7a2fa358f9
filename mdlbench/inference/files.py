"""A posterior's files: its data, and its reference draws."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mdlbench.datasets.files.reader import naming, read_table
from mdlbench.errors import InputError
from mdlbench.limits import check_limit

# Columns that samplers write beside the draws, such as lp__ and .chain.
_BOOKKEEPING = re.compile(r".*__|\.?(chain|draw|iteration)", re.IGNORECASE)


def find_file(key: str, name: object, folders: Sequence[Path]) -> Path:
    """Return the file that a posterior's key names, in any of the folders."""
    paths = [folder / Path(str(name)).expanduser() for folder in folders]
    found = list(dict.fromkeys(path.resolve() for path in paths if path.is_file()))
    if not found:
        raise InputError(
            f"posterior.{key} names {name}, and there is no such file in {' or '.join(map(str, folders))}."
        )
    check_limit("bytes in a file", found[0].stat().st_size, f"{found[0]}: ")
    if others := [path for path in found[1:] if path.read_bytes() != found[0].read_bytes()]:
        raise InputError(f"posterior.{key} could be {found[0]} or {others[0]}, which differ. Give the whole path.")
    return found[0]


def _number_or_array(key: str, value: object) -> Any:
    """A number stays Python's own, so that a model can take it as a size."""
    try:
        array = np.array(value)
    except ValueError as error:
        raise InputError(f"The lists of the key {key!r} differ in length.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"The key {key!r} must hold a number or a list of numbers, without text or null.")
    return array if array.ndim else value


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    keys = pd.Index([key for key, _ in pairs])
    if keys.has_duplicates:
        raise InputError(f"The key {keys[keys.duplicated()][0]!r} is given twice.")
    return dict(pairs)


def read_data(path: Path) -> dict[str, Any]:
    with naming(path):
        try:
            content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeated_keys)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f'This is not JSON, such as {{"N": 2, "y": [0.5, 1.5]}}: {error}.') from error
        if not isinstance(content, dict):
            raise InputError('It must give names to numbers or lists, as in {"N": 2, "y": [0.5, 1.5]}.')
        return {key: _number_or_array(key, value) for key, value in content.items()}


def _spelling(name: str) -> str:
    """The same for mu[1,2], mu[1, 2] and CmdStan's mu.1.2."""
    return re.sub(r"[\[,]\s*(?=\d)", ".", name.strip()).removesuffix("]")


def read_draws(path: Path, scalars: Sequence[str]) -> pd.DataFrame:
    """Return the draws, with each column named as one of the model's `scalars`."""
    try:
        frame = read_table(path, missing=[]).frame
    except InputError as error:  # without the reader's advice on its options, which a reference does not take
        sentences = re.split(r"(?<=\.) ", str(error))
        raise InputError(" ".join(sentences[:1] + [own for own in sentences[1:] if "dataset." not in own])) from error
    exact = {_spelling(name): name for name in scalars}
    folded = pd.Series(scalars, [spelling.casefold() for spelling in exact])
    in_any_case = folded[~folded.index.duplicated(keep=False)].to_dict()
    draws = {}
    with naming(path):
        for column, values in frame.items():
            spelling = _spelling(str(column))
            name = exact.get(spelling) or in_any_case.get(spelling.casefold())
            if name is None and _BOOKKEEPING.fullmatch(spelling):
                continue
            if name is None:
                known = ", ".join(scalars[:20]) + ", …" * (len(scalars) > 20)
                raise InputError(f"The column {column!r} is no scalar of the model, which has {known}.")
            if name in draws:
                raise InputError(f"Two columns hold the draws of {name}.")
            if values.dtype.kind not in "biuf" or not np.isfinite(values.astype(float)).all():
                raise InputError(f"The column {column!r} must hold a finite number in every row.")
            draws[name] = values
    return pd.DataFrame(draws, frame.index).astype(float)
