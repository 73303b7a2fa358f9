"""A checksum of a whole file, kept inside it, in a place that its format leaves for text."""

import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mdlbench.atomic import replacing
from mdlbench.errors import InputError

BLANK = "mdlbench-crc32:00000000"
_SEAL = re.compile(rb"(mdlbench-crc32:)(.{8})", re.DOTALL)


class DamagedError(InputError):
    """A stored file is not as it was written."""


def _sealed(content: bytes) -> bytes:
    return _SEAL.sub(rb"\g<1>%08x" % zlib.crc32(_SEAL.sub(BLANK.encode(), content)), content)


def write_sealed(path: Path, content: bytes) -> None:
    """`content` holds `BLANK`, which becomes the checksum."""
    with replacing(path) as temporary:
        temporary.write_bytes(_sealed(content))


@contextmanager
def unsealed(path: Path, mend: str) -> Iterator[bytes]:
    """Yield a file's content. A wrong checksum, or a failure to make sense of it in the block, is damage."""
    content = path.read_bytes()
    try:
        if content != _sealed(content):  # a file without a checksum passes
            raise ValueError("the checksum is wrong")
        yield content
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise DamagedError(f"{path} is damaged. {mend}.") from error


def write_json(path: Path, content: dict[str, Any]) -> None:
    # On one line, so that a change of line endings is no damage.
    write_sealed(path, json.dumps({**content, "checksum": BLANK}, default=lambda array: array.tolist()).encode())
