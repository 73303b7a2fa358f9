"""A stopwatch that sets the compiling of JAX and Numba apart from the work itself. It loads neither."""

import sys
import time
from contextlib import ExitStack
from types import ModuleType, TracebackType
from typing import Self

from mdlbench import progress


def _announcer(events: ModuleType) -> object:
    """A listener to Numba's events, which tells the progress bar that it compiles."""

    class Announcer(events.Listener):  # type: ignore[name-defined]
        def on_start(self, event: object) -> None:
            progress.note_compiling(True)

        def on_end(self, event: object) -> None:
            progress.note_compiling(False)

    return Announcer()


class Stopwatch:
    seconds: float
    compile_seconds: float

    def __init__(self) -> None:
        self._spans: list[tuple[float, float]] = []
        self._listeners = ExitStack()
        self._numba_seconds: list[float] = []

    def _note(self, event: str, start_time: float, end_time: float, **details: str | int) -> None:
        if event.startswith("/jax/core/compile/"):
            self._spans.append((start_time, end_time))

    def __enter__(self) -> Self:
        if jax := sys.modules.get("jax.monitoring"):
            jax.register_event_time_span_listener(self._note)
            self._listeners.callback(jax.unregister_event_time_span_listener, self._note)
        if numba := sys.modules.get("numba.core.event"):
            self._listeners.enter_context(numba.install_timer("numba:compiler_lock", self._numba_seconds.append))
            self._listeners.enter_context(numba.install_listener("numba:compile", _announcer(numba)))
        self._started = time.perf_counter()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        elapsed = time.perf_counter() - self._started
        self._listeners.close()
        # Tracing a function traces those it calls, so the spans overlap: measure their union.
        self.compile_seconds, reached = float(sum(self._numba_seconds)), 0.0
        for start, end in sorted(self._spans):
            self.compile_seconds += max(end - max(start, reached), 0)
            reached = max(reached, end)
        self.seconds = max(elapsed - self.compile_seconds, 0)
