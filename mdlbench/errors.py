"""Errors and warnings that are about the user's input, not about a fault in the program."""

import math
from collections.abc import Collection, Hashable
from numbers import Real
from typing import Any


class InputError(ValueError):
    """Bad data or settings. The command line prints the message alone, with no traceback."""


class UnknownKeyError(InputError):
    """A command-line key that the composed config does not have."""

    def __init__(self, key: str, message: str, choices: Collection[str] = ()) -> None:
        super().__init__(message)
        self.key, self.choices = key, choices


class RowError(InputError):
    """A fault in one row. Its arguments are the row's position and the rest of the message."""

    def __str__(self) -> str:
        return "Row {} (counting from 0), {}".format(*self.args)

    def in_file(self, row_numbers: Any) -> InputError:
        return InputError(f"Row {row_numbers[self.args[0]]}, {self.args[1]}")


class MemoryLimitError(InputError, MemoryError):
    """Work that needs more memory than there is here, and may succeed elsewhere."""


class DataWarning(UserWarning):
    """The fit succeeded, but something in the data makes its density or cells doubtful."""


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def check_format(found: int, known: int, source: object) -> None:
    if found > known:
        raise InputError(f"{source} has format {found}, newer than {known}. Upgrade mdlbench.")


def check_choice(name: str, value: Any, choices: Collection) -> None:
    if not isinstance(value, Hashable) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_number(
    name: str, value: Any, least: float, below: float = math.inf, kind: type = Real, most: float = math.inf
) -> None:
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if not (is_number and least <= value < below and value <= most):
        noun = "a number" if kind is Real else "an integer"
        limit = f" and below {below}" * (below < math.inf) + f" and at most {most}" * (most < math.inf)
        raise InputError(f"{name} must be {noun} of at least {least}{limit}; got {value!r}.")
