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

_SECONDS_A_BEAT, _SECONDS_OF_SILENCE = 10, 120


class Lifeline(NamedTuple):
    pid: int
    started: float
    heartbeat: Path | None = None  # for workers on other machines

    @classmethod
    def to_this_process(cls, heartbeat: Path | None = None) -> "Lifeline":
        return cls(os.getpid(), psutil.Process().create_time(), heartbeat)

    def _process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            # A start time moves with the clock, so it is compared loosely, and only once.
            return found if abs((found := psutil.Process(self.pid)).create_time() - self.started) < 60 else None
        return None

    def _alive(self, process: psutil.Process | None) -> bool:
        with suppress(psutil.Error, FileNotFoundError):
            if process:
                return process.status() != psutil.STATUS_ZOMBIE
            if self.heartbeat:
                with self.heartbeat.open() as file:  # opening it gets past a network file system's cache
                    return time.time() - os.fstat(file.fileno()).st_mtime < _SECONDS_OF_SILENCE
        return False

    @cache  # noqa: B019 - a worker holds each lifeline once, for life
    def hold(self) -> None:
        def watch(process: psutil.Process | None) -> None:
            while self._alive(process):
                time.sleep(1 if process else _SECONDS_A_BEAT)
            os._exit(1)

        if (process := self._process()) != psutil.Process():
            threading.Thread(target=watch, args=[process], daemon=True).start()


@contextmanager
def beating(folder: Path) -> Iterator[Lifeline]:
    """A lifeline that reaches every machine that shares the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (heartbeat := folder / f"{uuid4().hex}.alive").touch()
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(_SECONDS_A_BEAT):
            with suppress(OSError):
                os.utime(heartbeat)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield Lifeline.to_this_process(heartbeat)
    finally:
        finished.set()
        heartbeat.unlink(missing_ok=True)
