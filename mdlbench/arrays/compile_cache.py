"""Care of JAX's cache of compiled code, which JAX itself never mends."""

import os
import time
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

_ZSTD = b"\x28\xb5\x2f\xfd"


def _is_whole(entry: bytes) -> bool:
    with suppress(OSError):
        return bool(pa.input_stream(pa.py_buffer(entry), "zstd" if entry.startswith(_ZSTD) else "gzip").read())
    return False


def remove_damaged(folder: Path) -> None:
    """A kill or a full disk leaves half an entry, of which JAX warns for ever. Each is checked once."""
    with suppress(OSError):
        stamp, now = folder / "mdlbench-checked", time.time()
        checked = stamp.stat().st_mtime if stamp.exists() else 0
        for entry in folder.glob("*-cache"):
            if entry.stat().st_ctime >= checked and not _is_whole(entry.read_bytes()):
                entry.unlink(missing_ok=True)
        stamp.touch()
        os.utime(stamp, (now, now - 1))
