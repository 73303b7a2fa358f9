"""Writing files so that a reader, or a kill, never meets half of one, and no input is written over."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from mdlbench.errors import InputError

_SCRATCH_NAME = re.compile(r"\.([0-9a-f]{32}|[0-9a-z_]{8})\.partial")  # of a file, or of a folder
_inputs: ContextVar[tuple[Path, ...]] = ContextVar("inputs", default=())


@contextmanager
def protecting(paths: Iterable[Path]) -> Iterator[None]:
    """Within the block, these files are never replaced, by whatever path or link they are reached."""
    token = _inputs.set((*_inputs.get(), *paths))
    try:
        yield
    finally:
        _inputs.reset(token)


def check_replaceable(path: Path) -> None:
    if path.exists() and any(own.exists() and own.samefile(path) for own in _inputs.get()):
        raise InputError(f"Writing {path} would replace an input. Choose another out=DIR, or move the input.")


@contextmanager
def _naming(scratch: Path, target: Path) -> Iterator[None]:
    """A full disk names no file, and other faults name one that the user has never heard of."""
    try:
        yield
    except OSError as error:
        at = Path(error.filename or scratch)
        if not (error.errno and at.is_relative_to(scratch)):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(target / at.relative_to(scratch))) from error


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces it if the block succeeds."""
    check_replaceable(path := Path(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}.partial")
    try:
        with _naming(temporary, path):
            yield temporary
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _leftovers(folder: Path) -> list[Path]:
    return [path for path in folder.glob(".*.partial") if _SCRATCH_NAME.fullmatch(path.name)]


def is_half_replaced(folder: Path) -> bool:
    """Whether `replacing_together` was killed there."""
    return any(path.is_dir() for path in _leftovers(folder))


def clear_leftovers(folder: Path) -> None:
    """Remove what killed writers have left."""
    for path in _leftovers(folder):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


@contextmanager
def replacing_together(folder: Path, key: str, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files move into `folder`, and the `outdated` ones go.

    After an error the old files are back. The `key` file leaves first and comes last, so that after a kill it is only
    ever found among the others of its own set.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", folder) as scratch, ExitStack() as undo:
        with _naming(new := Path(scratch, "new"), folder):
            yield new
        others = sorted(path.relative_to(new) for path in new.rglob("*") if path.is_file() and path != new / key)
        for old in (folder / key, *(folder / name for name in others), *outdated):
            check_replaceable(old)
            if old.is_file():
                undo.callback(old.replace(Path(scratch, uuid4().hex)).replace, old)
        for name in (*others, Path(key)):
            (folder / name).parent.mkdir(exist_ok=True)
            undo.callback((new / name).replace(folder / name).unlink)
        undo.pop_all()
    clear_leftovers(folder)
