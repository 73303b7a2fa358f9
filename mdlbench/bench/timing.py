"""A stopwatch that sets JAX's compiling apart from the work itself. It never loads JAX."""

import sys
import time
from types import TracebackType
from typing import Self


class Stopwatch:
    seconds: float
    compile_seconds: float

    def __init__(self) -> None:
        self._spans: list[tuple[float, float]] = []
        self._monitoring = sys.modules.get("jax.monitoring")

    def _note(self, event: str, start_time: float, end_time: float, **details: str | int) -> None:
        if event.startswith("/jax/core/compile/"):
            self._spans.append((start_time, end_time))

    def __enter__(self) -> Self:
        if self._monitoring:
            self._monitoring.register_event_time_span_listener(self._note)
        self._started = time.perf_counter()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        elapsed = time.perf_counter() - self._started
        if self._monitoring:
            self._monitoring.unregister_event_time_span_listener(self._note)
        # Tracing a function traces those it calls, so the spans overlap: measure their union.
        self.compile_seconds, reached = 0.0, 0.0
        for start, end in sorted(self._spans):
            self.compile_seconds += max(end - max(start, reached), 0)
            reached = max(reached, end)
        self.seconds = max(elapsed - self.compile_seconds, 0)
