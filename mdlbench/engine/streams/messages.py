"""What processes send one another: JSON and plain arrays, which can run no code."""

import io
import json
from collections.abc import Callable
from typing import Any, Generic, NamedTuple
from zipfile import ZipFile

import numpy as np

from mdlbench.arrays import trees
from mdlbench.arrays.protocol import Result
from mdlbench.errors import InputError


class Message(NamedTuple):
    header: Any
    arrays: dict[str, np.ndarray]

    def packed(self) -> bytes:
        try:
            text = json.dumps(self.header, default=float)  # such as a Decimal
        except TypeError as error:
            raise InputError(f"Only text, numbers and booleans can be sent as names and categories: {error}") from error
        np.savez(file := io.BytesIO(), header=np.array(text.encode()), allow_pickle=False, **self.arrays)
        return file.getvalue()

    @classmethod
    def unpacked(cls, content: bytes) -> "Message":
        file = io.BytesIO(content)
        if sum(member.file_size for member in ZipFile(file).infolist()) > len(content):
            raise ValueError("it unpacks to more than its size")
        arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        return cls(json.loads(arrays.pop("header").item()), arrays)


class Form(NamedTuple, Generic[Result]):
    """How one kind of result travels. `read` raises unless the message is such a result."""

    write: Callable[[Result], Message]
    read: Callable[[Message], Result]


def checked(array: np.ndarray, shape: tuple[int, ...], kinds: str) -> np.ndarray:
    """`kinds` are NumPy's letters for the types that it may have."""
    if array.shape != shape or array.dtype.kind not in kinds:
        raise ValueError(f"an array is {array.dtype} of shape {array.shape}, where {shape} is expected")
    return array


def plain_form(kind: type[Result]) -> Form[Result]:
    """For a text, a number or None."""

    def read(message: Message) -> Result:
        if not isinstance(message.header, kind):
            raise ValueError(f"it holds no {kind.__name__}")
        return message.header

    return Form(lambda value: Message(value, {}), read)


def form_like(example: Result) -> Form[Result]:
    """For nested tuples of real arrays that are shaped as the example's."""

    def write(tree: Result) -> Message:
        return Message(None, {str(place): leaf for place, leaf in enumerate(trees.leaves(tree))})

    def read(message: Message) -> Result:
        if len(message.arrays) != len(trees.leaves(example)):
            raise ValueError(f"it holds {len(message.arrays)} arrays")
        arrays = iter(message.arrays.values())
        return trees.apply(lambda leaf: checked(next(arrays), leaf.shape, "f"), example)

    return Form(write, read)
