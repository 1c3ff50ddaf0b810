"""Checks and times single calls beside their peers, for the benchmarks that list such cases."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from cpu_timing import HEADER, Measured, interleaved, table_row
from numpy.typing import NDArray

import acl_ops

RNG = np.random.default_rng(0)


class Peer(NamedTuple):
    name: str
    run: Callable[[], Any]
    #: How far its result may lie from ours, as a share of the greatest. None if it is another.
    tolerance: float | None = 1e-4
    #: The index of the results that should agree.
    compared: Any = ...


class Case(NamedTuple):
    name: str
    ours: Callable[[], Any]
    peers: list[Peer]
    target: float


def cells(shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    scale = 1 if "float" in dtype else np.iinfo(dtype).max
    return (RNG.random(shape) * scale).astype(dtype)


def measure(case: Case, rounds: int) -> Measured:
    with acl_ops.profile() as events:
        result = case.ours()
    for peer in case.peers:
        if peer.tolerance is not None:
            limit = peer.tolerance * float(np.nanmax(result))
            theirs = np.asarray(peer.run())[peer.compared]
            np.testing.assert_allclose(theirs * 1.0, result[peer.compared] * 1.0, 0, limit)
    source, target = np.ones((2, events[0].bytes // 2), np.uint8)
    runs = [case.ours, partial(np.copyto, target, source), *(peer.run for peer in case.peers)]
    ours, copy, *others = interleaved(runs, rounds, seconds=0.01)
    fastest, peer_name = min(zip(others, (peer.name for peer in case.peers), strict=True))
    kernel, moved = events[0].kernel, events[0].bytes
    return Measured(case.name, kernel, moved, ours, peer_name, fastest, copy, case.target)


def main(description: str | None, *families: Callable[[], Iterator[Case]]) -> None:
    """Print a table of the cases that the command line picks, on one thread."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    for library in acl_ops, torch:
        library.set_num_threads(1)
    cv2.setNumThreads(1)
    print(HEADER)
    for family in families:
        for case in family():
            if not arguments.words or any(word in case.name for word in arguments.words):
                print(table_row(measure(case, arguments.rounds)), flush=True)
