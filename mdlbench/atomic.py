"""Writing files so that a reader, or a kill, never meets half of one, and no input is written over."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from mdlbench.errors import InputError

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
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces it if the block succeeds."""
    check_replaceable(path := Path(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid4().hex}.partial")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing_together(folder: Path) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds, its files move into `folder`: all of them, or none."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", folder) as scratch, ExitStack() as undo:
        yield (new := Path(scratch, "new"))
        for source in sorted(path for path in new.rglob("*") if path.is_file()):
            check_replaceable(target := folder / source.relative_to(new))
            target.parent.mkdir(exist_ok=True)
            if target.is_file():
                undo.callback(target.replace(Path(scratch, uuid4().hex)).replace, target)
            undo.callback(source.replace(target).unlink)
        undo.pop_all()
