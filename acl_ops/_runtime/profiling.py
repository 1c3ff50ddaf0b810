"""Recording what ran, where, and for how long."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from threading import get_ident
from time import perf_counter
from typing import TypeVar

from acl_ops._core.lazy import cached_property
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report

_Results = TypeVar("_Results")


class Event:
    """One call. `profile` describes the fields."""

    def __init__(
        self, op: str, operands: Sequence[Operand], report: Report, wall_seconds: float
    ) -> None:
        self.op = op
        self.backend = report.backend
        self.kernel = report.kernel
        self.shape, self.dtype = operands[0]
        self.bytes = sum(operand.nbytes for operand in operands)
        self.copied_bytes = report.copied_bytes
        self.threads = report.threads
        self.configure_seconds = report.configure_seconds
        self._host_seconds = wall_seconds - report.configure_seconds
        self._device_seconds = report.device_seconds

    @cached_property
    def seconds(self) -> float | None:
        return self._device_seconds() if self._device_seconds else self._host_seconds

    def __repr__(self) -> str:
        return f"<Event {self.op} on {self.backend}: {self.kernel}, {self.dtype}{list(self.shape)}>"


class Events(list[Event]):
    """A list that prints as a table."""

    def __str__(self) -> str:
        header = ["op", "backend", "kernel", "shape", "dtype", "threads", "copied", "µs", "GB/s"]
        rows = [header, *map(_cells, self)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _cells(event: Event) -> list[str]:
    seconds = event.seconds
    speed = [f"{seconds * 1e6:.1f}", f"{event.bytes / seconds / 1e9:.1f}"] if seconds else ["-"] * 2
    shape = "x".join(map(str, event.shape))
    counts = [str(event.threads), str(event.copied_bytes)]
    return [event.op, event.backend, event.kernel, shape, event.dtype, *counts, *speed]


#: Each open profile's identity, thread and events. Emptiness is the cheapest test for "none".
open_profiles: list[tuple[object, int, Events]] = []
_own: ContextVar[tuple[object, ...]] = ContextVar("acl_ops profiles", default=())
#: Free-threaded Python starts each thread in a copy of its starter's context.
_THREADS_INHERIT = getattr(sys.flags, "thread_inherit_context", False)


def listeners(caller: int | None = None) -> Sequence[Events]:
    """The open profiles of this context, or of the thread `caller` if this one works for it."""
    # A copy, since other threads open and close theirs meanwhile.
    profiles, here = open_profiles.copy(), get_ident()
    if caller not in (None, here):
        return [events for _, thread, events in profiles if thread == caller]
    return [
        events
        for identity, thread, events in profiles
        if identity in _own.get() and (thread == here or not _THREADS_INHERIT)
    ]


def run_recorded(
    op: str,
    operands: Sequence[Operand],
    run: Callable[[Report | None], _Results],
    profiles: Sequence[Events],
    started: float | None = None,
) -> _Results:
    """The time since `started` counts as configuration."""
    if not profiles:
        return run(None)
    report, now = Report(), perf_counter()
    report.configure_seconds = now - (started or now)
    results = run(report)
    event = Event(op, operands, report, perf_counter() - (started or now))
    for events in profiles:
        events.append(event)
    return results


@contextmanager
def profile() -> Iterator[Events]:
    """Collect an event for each call that this thread or task makes in the block.

    Yields
    ------
    list of events
        It prints as a table. An event has `op`, `backend`, `kernel` (the variant and
        instruction set), the first input's `shape` and `dtype`, `bytes` (inputs plus
        results), `copied_bytes` (staging and transfers), `threads`, `configure_seconds`
        and `seconds`. On a GPU `seconds` is device time: reading it waits for the
        kernel, and it is None on a queue that does not profile. A backward pass through
        our kernels has an event of its own, whose `op` ends in "_backward".

    Examples
    --------
    >>> with profile() as events:
    ...     _ = dilate3x3(np.zeros((4, 6), np.uint8))
    >>> events[0].op, events[0].bytes
    ('dilate3x3', 48)
    """
    identity, events = object(), Events()
    token = _own.set((*_own.get(), identity))
    open_profiles.append(entry := (identity, get_ident(), events))
    try:
        yield events
    finally:
        open_profiles.remove(entry)
        _own.reset(token)
