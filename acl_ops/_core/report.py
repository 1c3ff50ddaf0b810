"""What a back end tells the profiler about one call."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter


class Report:
    """Filled in while a profile is open. Back ends get None instead when none is."""

    backend: str = ""
    kernel: str = ""
    copied_bytes: int = 0
    threads: int = 1
    configure_seconds: float = 0.0
    #: Set by a device back end, and called when the time is first read, so that the
    #: call itself need not wait. Without it the call's wall time counts.
    device_seconds: Callable[[], float | None] | None = None


@contextmanager
def configuring(report: Report | None) -> Iterator[None]:
    """Count the block's time as planning or compiling, rather than as work."""
    started = perf_counter()
    yield
    if report:
        report.configure_seconds += perf_counter() - started
