"""A worker ends when the command that started it does, however that ended."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import psutil

_SECONDS_BETWEEN_BEATS = 10
_SECONDS_OF_SILENCE = 120  # after which a worker on another machine takes the command for dead


class Lifeline(NamedTuple):
    """How a worker can tell that the command which started it still runs."""

    pid: int
    started: float  # the process's start time, since its pid may be reused
    heartbeat: Path | None = None  # a file that the command keeps touching, for workers on other machines

    @classmethod
    def to_this_process(cls, heartbeat: Path | None = None) -> "Lifeline":
        return cls(os.getpid(), psutil.Process().create_time(), heartbeat)

    def _process(self) -> psutil.Process | None:
        """Return the command's process, if it runs on this machine."""
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # A start time moves with the clock, so it is compared loosely, and only once.
            if abs(process.create_time() - self.started) < 60:
                return process
        return None

    def is_alive(self, process: psutil.Process | None) -> bool:
        """Whether the command still runs. Without its `process`, the heartbeat decides."""
        with suppress(psutil.Error, FileNotFoundError):
            if process:
                return process.status() != psutil.STATUS_ZOMBIE
            if self.heartbeat:
                with self.heartbeat.open() as file:  # opening it gets past a network file system's cache
                    return time.time() - os.fstat(file.fileno()).st_mtime < _SECONDS_OF_SILENCE
        return False

    @cache  # noqa: B019 - a worker holds each lifeline once, for life
    def hold(self) -> None:
        """Start a thread that ends this process when the command ends. In the command itself, do nothing."""
        process = self._process()

        def watch() -> None:
            while self.is_alive(process):
                time.sleep(1 if process else _SECONDS_BETWEEN_BEATS)
            os._exit(1)

        if process != psutil.Process():
            threading.Thread(target=watch, daemon=True).start()


@contextmanager
def beating(folder: Path) -> Iterator[Lifeline]:
    """A lifeline that reaches every machine that shares the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    heartbeat = folder / f"{uuid4().hex}.alive"
    heartbeat.touch()
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(_SECONDS_BETWEEN_BEATS):
            with suppress(OSError):
                os.utime(heartbeat)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield Lifeline.to_this_process(heartbeat)
    finally:
        finished.set()
        heartbeat.unlink(missing_ok=True)
