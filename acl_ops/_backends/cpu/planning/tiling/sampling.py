"""Adds kernels that find a window's taps in a table of offsets, and makes those tables."""

from collections.abc import Sequence
from itertools import product
from math import gcd
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu.drivers.programs import SamplingProgram
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView, port_of
from acl_ops._backends.cpu.planning.tiling.placement import NO_ADVANCE, Array, Placement, Step
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch
from acl_ops._backends.cpu.records.constants import Choice, Kernel
from acl_ops._backends.cpu.records.structs import Sampled
from acl_ops._core.geometry import Window
from acl_ops._core.planes import Extent


class TapRun(NamedTuple):
    """Evenly spaced taps, which begin at each offset in a kernel's table."""

    taps: int
    #: The bytes from one tap to the next.
    step: int = 0


_SINGLE_TAPS = TapRun(1)
_NO_CHOICE = Choice(is_majority=False, has_nans=False, lower_depth=0, upper_depth=0)


class Overlap(NamedTuple):
    """Windows that are `windows_apart` share their taps, and begin `taps_apart` of those apart."""

    windows_apart: int
    taps_apart: int
    #: How many such windows hold any one tap.
    run: int


def overlap_of(window: Window) -> Overlap:
    common = gcd(window.stride, window.dilation)
    windows_apart, taps_apart = window.dilation // common, window.stride // common
    run = min(-(-window.size // taps_apart), -(-window.outputs // windows_apart))
    return Overlap(windows_apart, taps_apart, run)


def sample(
    tile: TileBuilder,
    name: str,
    kernel: Kernel,
    sources: Sequence[TileView],
    targets: Sequence[TileView],
    taps: Sequence[int],
    run: TapRun = _SINGLE_TAPS,
    choice: Choice = _NO_CHOICE,
    spare_bytes: int = 0,
    reads: int | None = None,
    weights: bytes = b"",
) -> None:
    """Add a kernel that makes a Sampling (kernels/calls.pxd), with `taps` as its offsets.

    Each source has an element for each target's: the first cell of its window, or its count.
    `reads` is how many cells a result costs, and by default all its taps.
    """
    direct = [y if is_packed(y) else tile.like(y, y.dtype) for y in targets]
    views, scratch = (*sources, *direct), Scratch()
    plan = Sampled(
        kernel=kernel,
        sources=len(sources),
        run=run.taps,
        run_step=run.step,
        choice=choice,
        spare=scratch.take(spare_bytes),
    )

    def steps(arrays: list[Array]) -> list[Step]:
        strides = zip(*(view.strides for view in views), strict=True)
        place = Placement(arrays, [], *map(Extent, targets[0].shape, strides))
        own = [ports.port(place, number, 0) for number in range(len(arrays))]
        tiling = place.tiling(own, place.whole._replace(planes=1), scratch, 0, NO_ADVANCE)
        return [
            Step(SamplingProgram(tiling, plan=plan, taps=list(taps), weights=weights), name, set())
        ]

    tile.run(steps, *views)
    tile.add_cost((reads or len(taps) * run.taps) * sources[0].operand.nbytes)
    for made, target in zip(direct, targets, strict=True):
        if made is not target:
            tile.copy(made._replace(per_chunk=sources[0].per_chunk), target)


def is_packed(view: TileView) -> bool:
    """Whether each row of the view is native elements with no gap."""
    return port_of(Array(0, view.dtype, (), view.native), view.shape, view.strides)["packed"]


def first_cells(view: TileView, windows: Sequence[Window]) -> TileView:
    """A view of the first cell of each window."""
    strides = (step * window.stride for step, window in zip(view.strides, windows, strict=False))
    shape = *(window.outputs for window in windows), view.shape[3]
    return view._replace(shape=shape, strides=(*strides, view.strides[3]))


def offsets(view: TileView, windows: Sequence[Window]) -> list[int]:
    """The bytes from a window's first cell to each tap on the first axes, in row-major order."""
    pairs = zip(windows, view.strides, strict=False)
    lines = [[tap * w.dilation * step for tap in range(w.size)] for w, step in pairs]
    return [*map(sum, product(*lines))]


def side_by_side(
    tile: TileBuilder, view: TileView, windows: Sequence[Window]
) -> tuple[TileView, list[int]]:
    """Returns the windows' first cells with no gaps between neighbours, and the taps' offsets.

    With a stride along the rows, that takes a copy in which each phase has a row of its own.
    """
    columns = windows[2]
    if columns.stride == 1:
        return first_cells(view, windows), offsets(view, windows)
    places = [divmod(tap * columns.dilation, columns.stride) for tap in range(columns.size)]
    phases, width = max(phase for _, phase in places) + 1, places[-1][0] + columns.outputs
    (planes, rows, _, channels), (pixel, item) = view.shape, view.strides[2:]
    split = tile.new((planes, rows, phases * width, channels), view.dtype, view.per_chunk)
    if (columns.stride, phases, channels) == (2, 2, 1):
        halves = [
            split._replace(shape=(planes, rows, width, 1), offset=phase * width * pixel)
            for phase in range(phases)
        ]
        sample(tile, "unzip", ports.kernel("sampled", f"unzip {item}"), [view], halves, [0])
    else:
        _gather_phases(tile, view, split, columns.stride, width, longer=places[-1][1] + 1)
    along = [(phase * width + place) * pixel for place, phase in places]
    taps = [start + offset for start in offsets(split, windows[:2]) for offset in along]
    return first_cells(split, [*windows[:2], columns._replace(stride=1)]), taps


def under_footprint(tile: TileBuilder, taps: list[int]) -> NDArray[np.int64]:
    """The offsets of a box's taps as an array of its shape, with -1 for those that do not count."""
    box = np.reshape(taps, [window.size for window in tile.windows])
    return np.where(tile.footprint.cells, box, -1) if tile.footprint else box


def _gather_phases(
    tile: TileBuilder, view: TileView, split: TileView, stride: int, width: int, longer: int
) -> None:
    """Copy each phase of the rows to its own part of `split`.

    The first `longer` phases have `width` cells. The rest begin after the row's last cell's phase,
    and have one fewer.
    """
    (planes, rows, places, channels), (pixel, item) = split.shape, view.strides[2:]
    steps = (
        (*view.strides[:3], stride * pixel, item),
        (*split.strides[:2], width * pixel, pixel, item),
    )
    for first, count, length in (0, longer, width), (longer, places // width - longer, width - 1):
        if count:
            shape = planes, rows, count, length, channels
            tile.copy(
                view._replace(shape=shape, strides=steps[0], offset=first * pixel),
                split._replace(shape=shape, strides=steps[1], offset=first * width * pixel),
            )
