"""Recording what ran, where, and for how long."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property

from acl_ops._core.operand import Operand
from acl_ops._core.report import Report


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


#: One item for each profile open in any thread: the cheapest test there is for "none".
open_profiles: list[None] = []
_listeners: ContextVar[tuple[Events, ...]] = ContextVar("acl_ops profiles", default=())


def is_on() -> bool:
    return bool(open_profiles and _listeners.get())


def record(op: str, operands: Sequence[Operand], report: Report, wall_seconds: float) -> None:
    event = Event(op, operands, report, wall_seconds)
    for events in _listeners.get():
        events.append(event)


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
        kernel, and it is None on a queue that does not profile.

    Examples
    --------
    >>> with profile() as events:
    ...     _ = dilate3x3(np.zeros((4, 6), np.uint8))
    >>> events[0].op, events[0].bytes
    ('dilate3x3', 48)
    """
    events = Events()
    token = _listeners.set((*_listeners.get(), events))
    open_profiles.append(None)
    try:
        yield events
    finally:
        open_profiles.pop()
        _listeners.reset(token)
