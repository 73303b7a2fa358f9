"""The file reader's options, and their spelling in messages, so that they can be pasted into a command."""

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mdlbench.datasets.files.cells import fold


class Reading(NamedTuple):
    sep: str | None
    decimal: str | None
    encoding: str
    sheet: str | None
    header: int | None
    skip: list[int]
    expected: list[str]  # the names that the caller asks for
    texts: list[str]  # the names of the label and the stated categories
    missing: list[str]  # the codes of all columns
    in_seconds: bool = True  # durations; or else in the unit that the file stores
    cut: tuple[int, int] = (0, 0)  # after so many lines of the text, so many of its file's are absent

    def in_file(self, lines: np.ndarray) -> np.ndarray:
        return lines + self.cut[1] * (lines > self.cut[0])


def option(name: str, value: str | int | list | dict) -> str:
    """Return the override `dataset.<name>=<value>`, quoted for Hydra and then for the shell."""
    override = f"dataset.{name}={_for_hydra(value)}"
    if name == "missing":  # a code matches by its value, so it needs no quotes
        override = re.sub(r"'(-?[1-9]\d*)'", r"\1", override)
    if re.search(r'["$`\\!]', override):
        return shlex.quote(override)
    return f'"{override}"' if re.search(r"['\[]", override) else override


def more_missing(for_all: list[str], by_column: Mapping[str, list[str]], added: list[tuple[str, str]]) -> str:
    """The override that keeps the caller's missing values, in their form, and adds these pairs of column and value."""
    if not by_column:
        return option("missing", list(dict.fromkeys([*for_all, *(value for _, value in added)])))
    codes = {name: list(own) for name, own in by_column.items()}
    for name, value in added:
        codes.setdefault(next((key for key in codes if fold(key) == fold(name)), name), []).append(value)
    return option("missing", codes)


def _for_hydra(value: str | int | list | dict) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if isinstance(value, dict):  # whose keys cannot be quoted
        keys = (re.sub(r"([\\()\[\]{}:=, ])", r"\\\1", key) for key in value)
        return "{" + ",".join(f"{key}:{_for_hydra(own)}" for key, own in zip(keys, value.values(), strict=True)) + "}"
    if isinstance(value, int) or re.fullmatch(r"(?ai)(?!(true|false|null|inf|nan)$)[a-z_][\w-]*", value):
        return str(value)
    return "'" + value.replace("'", "\\'") + "'"
