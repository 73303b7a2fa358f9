"""The file reader's options, and their spelling in messages, so that they can be pasted into a command."""

import re
import shlex
from typing import NamedTuple

import numpy as np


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


def option(name: str, value: str | int | list) -> str:
    """Return the override `dataset.<name>=<value>`, quoted for Hydra and then for the shell."""
    spelled = f"[{','.join(map(_for_hydra, value))}]" if isinstance(value, list) else _for_hydra(value)
    override = f"dataset.{name}={spelled}"
    if name == "missing":  # a code matches by its value, so it needs no quotes
        override = re.sub(r"'(-?[1-9]\d*)'", r"\1", override)
    if re.search(r'["$`\\!]', override):
        return shlex.quote(override)
    return f'"{override}"' if re.search(r"['\[]", override) else override


def _for_hydra(value: str | int) -> str:
    if isinstance(value, int) or re.fullmatch(r"(?ai)(?!(true|false|null|inf|nan)$)[a-z_][\w-]*", value):
        return str(value)
    return "'" + value.replace("'", "\\'") + "'"
