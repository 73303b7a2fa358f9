"""One line on the standard error stream that names the steps under way, and how far they are.

Code marks its slow parts with `step`, which does nothing unless a caller has asked for `shown`. A thread redraws the
line, so that its clock runs on while one call takes long.
"""

import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event, RLock, Thread
from typing import Any, TextIO, TypeVar

Item = TypeVar("Item")
QUIET_SECONDS = 1.0  # a command that is done sooner shows nothing
_SECONDS_A_REDRAW = 0.2
_SECONDS_A_REDRAW_IN_A_LOG = 1.0


@dataclass(eq=False)
class Step:
    name: str
    total: int | None = None
    unit: str = ""
    done: int = 0
    done_before: int = 0  # by an earlier run, and so no sign of the speed
    started: float = field(default_factory=time.monotonic)


class _Line:
    def __init__(self, quiet_seconds: float) -> None:
        self.steps: list[Step] = []  # the outermost first
        self.compilations = 0  # that are under way
        self.lock = RLock()
        self._stream = sys.stderr
        self._is_terminal = self._stream.isatty()
        self._due = time.monotonic() + quiet_seconds
        self._width = 0  # of what is on the line now

    def _text(self) -> str:
        from tqdm import tqdm  # which --help should not wait for

        steps = list(self.steps)
        measured = next((step for step in steps if step.total or step.done), steps[0])
        names = [step.name for step in steps if step.name] + ["compiling"] * (self.compilations > 0)
        text = tqdm.format_meter(
            measured.done,
            measured.total,
            time.monotonic() - measured.started,
            prefix=": ".join(dict.fromkeys(names)) or "Working",
            unit=f" {measured.unit}",
            unit_scale=measured.unit == "B",
            bar_format=None if measured.total or measured.done else "{desc} [{elapsed}]",
            initial=measured.done_before,
        )
        return text[: shutil.get_terminal_size().columns - 1] if self._is_terminal else text

    def _write(self, text: str) -> None:
        with suppress(OSError, ValueError):  # a closed stream must not stop the work
            self._stream.write(text)
            self._stream.flush()

    def draw(self) -> None:
        with self.lock:
            if self.steps and time.monotonic() >= self._due:
                text = self._text()
                self._write(f"\r{text:{self._width}}")
                self._width = len(text)

    def end(self, keep: bool = False) -> None:
        """Make way for other output. A log has no way to erase a line, and so always keeps it."""
        with self.lock:
            if self._width:
                self._write("\n" if keep or not self._is_terminal else f"\r{'':{self._width}}\r")
            self._width = 0

    def redraw_until(self, ended: Event) -> None:
        while not ended.wait(_SECONDS_A_REDRAW if self._is_terminal else _SECONDS_A_REDRAW_IN_A_LOG):
            self.draw()


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


class _BesideLine:
    """A stream that ends the line before it writes."""

    def __init__(self, stream: TextIO, line: _Line) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        with self._line.lock:
            self._line.end()
            return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _drawing(line: _Line) -> Iterator[None]:
    ended, token = Event(), _line.set(line)
    drawer = Thread(target=line.redraw_until, args=(ended,), daemon=True)
    drawer.start()
    try:
        yield
    finally:
        ended.set()
        drawer.join()
        line.end()
        _line.reset(token)


@contextmanager
def shown(name: str, is_verbose: bool, unit: str = "") -> Iterator[None]:
    """An estimator's work, as a step. If it is verbose, and no caller shows the line already, show it from now on."""
    if not is_verbose or _line.get():
        with step(name, unit=unit):
            yield
        return
    with _drawing(line := _Line(quiet_seconds=0)), step(name, unit=unit):
        line.draw()
        yield
        line.draw()
        line.end(keep=True)


@contextmanager
def shown_by_command() -> Iterator[None]:
    """Show the line beside whatever else is printed."""
    line = _Line(QUIET_SECONDS)
    out, error = _BesideLine(sys.stdout, line), _BesideLine(sys.stderr, line)
    with _drawing(line), redirect_stdout(out), redirect_stderr(error), step(""):  # type: ignore[type-var]
        yield


@contextmanager
def step(name: str, total: int | None = None, unit: str = "") -> Iterator[Step]:
    """Name the work inside. It can count its progress in the step's `done`, or by `count`."""
    own, line = Step(name, total, unit), _line.get()
    if line is None:
        yield own
        return
    line.steps.append(own)
    try:
        yield own
        if total and not any(each.total for each in line.steps if each is not own):  # a full bar is left to be seen
            line.draw()
            line.end(keep=True)
    finally:
        with line.lock:
            line.steps.remove(own)


def count(unit: str, done: int = 1) -> None:
    """Advance the steps that are counted in this unit."""
    if line := _line.get():
        for each in list(line.steps):
            each.done += done * (each.unit == unit)


def note_compiling(has_begun: bool) -> None:
    """A compiler's listener calls this as it begins, and as it ends."""
    if line := _line.get():
        with line.lock:
            line.compilations += 1 if has_begun else -1


def counted(items: Iterable[Item], name: str, total: int, unit: str) -> Iterator[Item]:
    """A step that goes through so many items."""
    with step(name, total, unit) as own:
        for item in items:
            yield item
            own.done += 1
