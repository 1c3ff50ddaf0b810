"""Times a case beside its peers and a copy."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from cpu_cases import Case
from cpu_peers import Peer, check_agreement, peers_of

import acl_ops

#: Within this factor of a copy there is nothing left to gain.
COPY_LIMIT = 1.25


class Measured(NamedTuple):
    """Times are in seconds."""

    name: str
    kernel: str
    bytes: int
    ours: float
    peer: str
    theirs: float
    copy: float
    target: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def verdict(self) -> str:
        if self.ratio >= self.target:
            return "met"
        if self.ratio < 1 <= self.target:
            return "LOST"
        return "met (copy)" if self.ours <= COPY_LIMIT * self.copy else "missed"


def interleaved(runs: list[Callable[[], Any]], rounds: int, seconds: float) -> list[float]:
    """Each function's median time over rounds in which all take turns for about `seconds`."""
    # Until it has freed a block this large, glibc may return a call's arrays to the system. To
    # fault them in again can take longer than the call, and falls on either side by chance.
    np.empty(31 << 20, np.uint8)
    times: list[list[float]] = [[] for _ in runs]
    counts = [max(1, int(seconds / min(timeit.repeat(run, number=1, repeat=3)))) for run in runs]
    for _ in range(rounds):
        for run, count, taken in zip(runs, counts, times, strict=True):
            if acl_ops.get_num_threads() > 1:
                time.sleep(0.03)  # The last library's threads are still spinning.
            timeit.timeit(run, number=1 + count // 4)
            taken.append(timeit.timeit(run, number=count) / count)
    return [median(taken) for taken in times]


def measure(
    case: Case,
    rounds: int,
    seconds: float,
    find_peers: Callable[[Case, list[Any]], list[Peer]] = peers_of,
) -> Measured:
    inputs = case.inputs()
    ours, peers = case.call(inputs), find_peers(case, inputs)
    with acl_ops.profile() as events:
        result = ours()
    for peer in peers:
        if peer.is_equivalent:
            check_agreement(case, result, peer)
    del result
    source, target = np.ones((2, events[0].bytes // 2), np.uint8)
    runs = [ours, partial(np.copyto, target, source), *(peer.run for peer in peers)]
    mine, copy, *others = interleaved(runs, rounds, seconds)
    theirs, peer_name = min(zip(others, (peer.name for peer in peers), strict=True))
    return Measured(
        case.name, events[0].kernel, events[0].bytes, mine, peer_name, theirs, copy, case.target
    )


HEADER = (
    "| case | acl_ops, µs | fastest peer, µs | copy, µs | peer / ours | ours / copy | target | |\n"
    "|---|--:|---|--:|--:|--:|--:|---|"
)


def table_row(row: Measured) -> str:
    ours, theirs, copy = (
        f"{t * 1e6:.{0 if t > 1e-4 else 1 if t > 1e-6 else 2}f}"
        for t in (row.ours, row.theirs, row.copy)
    )
    return (
        f"| {row.name} | {ours} | {row.peer} {theirs} | {copy} | {row.ratio:.2f} "
        f"| {row.ours / row.copy:.2f} | {row.target:g} | {row.verdict} |"
    )
