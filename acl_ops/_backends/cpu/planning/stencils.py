"""Plans Sobel and the cross."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from acl_ops._backends.cpu.drivers.stencil import StencilProgram
from acl_ops._backends.cpu.drivers.structs import CACHE_LINE, FILLER_BYTES, Edge
from acl_ops._backends.cpu.planning import ports, reductions
from acl_ops._backends.cpu.planning.placement import Array, Step, even_step, place_image
from acl_ops._backends.cpu.planning.scratch import Scratch, round_up
from acl_ops._backends.cpu.records import Box, Kernel, Stencil
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window
from acl_ops._core.ops.filters import Morphology, Sobel
from acl_ops._core.task import Task

_BORDERS = {
    "replicate": Edge.REPLICATE,
    # No result reads the border, so any will do.
    "valid": Edge.REPLICATE,
    "mirror": Edge.MIRROR,
    "constant": Edge.CONSTANT,
}
#: A staged tile with its halo. It may outgrow L1, since a pass needs only three rows at a time.
_TILE_BYTES = 64 << 10
#: Whole planes have no halo to spread over more rows, so their tiles stay within L1.
_PLANES_BYTES = 16 << 10
#: Memory streams best in whole rows, so only longer ones than these are cut.
_ROW_BYTES = 16 << 10
#: A tile is at least so many radii each way, so that its halo adds at most a quarter to each.
_SIDE_IN_RADII = 8


class _Rule(NamedTuple):
    """A kernel, and how far it reaches in each of its passes."""

    family: str
    name: str
    arms: list[int]
    #: The dtype that it works in, and the conversions to and from that.
    lane: str
    reading: Kernel
    writing: Kernel


def sobel(task: Task[Sobel], arrays: Sequence[Array]) -> list[Step]:
    source, gx, gy = arrays
    lane = "float32" if gx.dtype == "float16" else gx.dtype
    conversions = ports.conversion(source.dtype, lane), ports.conversion(lane, gx.dtype)
    rule = _Rule("sobel", f"sobel {lane}", [1], lane, *conversions)
    _, swapped = place_image(task, arrays)
    return [_plan(task, [source, gy, gx] if swapped else arrays, rule, task.op.border)]


def cross(task: Task[Morphology], arrays: Sequence[Array]) -> list[Step]:
    op = task.op
    lane, reading, writing = reductions.extreme_lanes(arrays[0].dtype)
    name = f"cross {op.statistic.name} {lane}"
    rule = _Rule("window", name, op.cross_arms(task.windows), lane, reading, writing)
    # A mirrored cell is one that the window holds already.
    border = Border("replicate") if op.border.mode == "mirror" else op.border
    return [_plan(task, arrays, rule, border)]


def _plan(task: Task[Any], arrays: Sequence[Array], rule: _Rule, border: Border) -> Step:
    family, name, arms, lane, reading, writing = rule
    place, swapped = place_image(task, arrays)
    lane_size = dtypes.ITEMSIZE[lane]
    all_ports = [
        ports.port(place, i, lane_size, writing if i else reading) for i in range(len(arrays))
    ]

    height, width = (window.length for window in task.windows[:: -1 if swapped else 1])
    whole, radius = place.whole, sum(arms)
    pixel = lane_size * whole.channels
    columns = even_step(whole.columns, max(_ROW_BYTES // pixel // radius, _SIDE_IN_RADII * radius))
    margin = round_up(min(max(arms), width) * pixel, CACHE_LINE)
    pitch = 2 * margin + round_up(min(columns + 2 * radius, width) * pixel, CACHE_LINE)
    rows = even_step(whole.rows, max(_TILE_BYTES // pitch - 2 * radius, _SIDE_IN_RADII * radius))
    plane_bytes = min(rows + 2 * radius, height) * pitch
    planes = even_step(whole.planes, _PLANES_BYTES // plane_bytes)

    scratch = Scratch()
    size = planes * plane_bytes
    stencil = Stencil(
        kernel=ports.kernel(family, name),
        height=height,
        width=width,
        radius=radius,
        crop=radius if border.mode == "valid" else 0,
        border=_BORDERS[border.mode],
        constant=np.array(0 if border.value is None else border.value)
        .astype(lane)
        .tobytes()
        .ljust(FILLER_BYTES, b"\0"),
        margin=margin,
        pitch=pitch,
        region=scratch.take(size),
        other_region=scratch.take(size * (len(arms) > 1)),
        constant_row=scratch.take(pitch),
        spare=scratch.take(size * (not all(port["packed"] for port in all_ports))),
    )
    results = [scratch.take(size * (not ports.is_direct(port))) for port in all_ports[1:]]
    cost = task.inputs[0].size * lane_size * (len(arrays) + 1) * len(arms)
    halo = 0 if border.mode == "valid" else radius
    windows = [Window(n, outputs=0, size=2 * radius + 1, before=halo) for n in (height, width)]
    tile = Box(planes, rows, columns, whole.channels)
    made = whole.columns * pixel
    advance = place.advance(windows[0], windows[1], made * len(arms), made)
    tiling = place.tiling(all_ports, tile, scratch, cost, advance)
    program = StencilProgram(tiling, plan=stencil, arms=arms, results=results)
    return place.step(program, name, all_ports)
