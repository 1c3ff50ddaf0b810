"""Adds the kernel for one factor of a filter to a tile: see kernels/weighted/filters.pxi.

The order of a sum's terms depends on the weights alone, so that any tiling gives the same bits.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.records.constants import LONGEST_RUN, STRIP_VECTORS, TERMS_IN_TURN

#: Taps along a row share loads only if a pixel has at most so many channels. More may be cut
#: between tiles.
_MOST_SHARING_CHANNELS = 4
#: A strip's vectors overlap, so that whole pixels lie between them, if this share of each is new.
_LEAST_NEW_LANES = 0.75
#: So many floats side by side take half a load each. Runs take fewer from this length on.
_NEIGHBOURS, _FLOAT_BYTES, _LEAST_BETTER_RUN = 4, 4, 3
#: So many terms take as long as a copy of their result.
_TERMS_PER_COPY = 4


def weigh(
    tile: TileBuilder,
    weights: NDArray[np.float64],
    offsets: NDArray[Any],
    firsts: TileView,
    target: TileView,
) -> None:
    """`offsets` has the bytes from each window's first cell, in `firsts`, to each weight's."""
    (_, rows, columns, channels), vector = firsts.shape, isa.vector_bytes()
    pixel = channels * firsts.itemsize
    whole_pixels = vector // pixel * pixel
    step_along = whole_pixels if whole_pixels >= _LEAST_NEW_LANES * vector else vector
    planes_of, rows_of, columns_of = taps = np.nonzero(weights)
    if is_tall := weights.shape[1] > 1:
        phases = rows_of % tile.cuts[1].window.stride
        order = np.lexsort((rows_of, phases, columns_of, planes_of))
    else:
        has_short_runs = weights.shape[2] * pixel < _LEAST_BETTER_RUN * vector
        is_in_runs = channels <= _MOST_SHARING_CHANNELS and not (
            pixel == _FLOAT_BYTES and has_short_runs
        )
        phases = columns_of * pixel % step_along if is_in_runs else columns_of
        order = np.lexsort((columns_of, phases, planes_of))
    is_narrow = columns * pixel < STRIP_VECTORS * vector
    goes_down = rows >= STRIP_VECTORS and (is_tall or is_narrow)
    step = firsts.strides[1] if goes_down else step_along
    name = f"weigh_{'down' if goes_down else 'along'} {firsts.dtype}"
    sampling.sample(
        tile,
        name,
        ports.kernel("filters", name),
        [firsts],
        [target],
        _runs(offsets[taps][order].tolist(), step, firsts.dtype),
        sampling.TapRun(1, step),
        reads=len(order) // _TERMS_PER_COPY + 1,
        weights=weights[taps][order].astype(firsts.dtype).tobytes(),
    )


def _runs(offsets: Sequence[int], step: int, lane: str) -> list[int]:
    """The kernel's table for taps in this order."""
    runs: list[tuple[int, int]] = []
    for number, offset in enumerate(offsets):
        if number and number % TERMS_IN_TURN == 0:
            runs.append((0, 0))
        start, length = runs[-1] if runs else (0, 0)
        if 0 < length < LONGEST_RUN and offset == start + length * step:
            runs[-1] = start, length + 1
            continue
        runs.append((offset, 1))
        if lane == "float32" and _are_neighbours(runs[-_NEIGHBOURS:]):
            runs[-_NEIGHBOURS:] = [(runs[-_NEIGHBOURS][0], -_NEIGHBOURS)]
    return [entry for run in runs for entry in run]


def _are_neighbours(runs: list[tuple[int, int]]) -> bool:
    return runs == [(runs[0][0] + tap * _FLOAT_BYTES, 1) for tap in range(_NEIGHBOURS)]
