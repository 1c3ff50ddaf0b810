"""Plans Sobel and the cross."""

from collections.abc import Sequence

import numpy as np

from acl_ops._backends.cpu.drivers.stencil import StencilProgram
from acl_ops._backends.cpu.drivers.structs import CACHE_LINE, FILLER_BYTES, Border
from acl_ops._backends.cpu.planning import ports, reductions
from acl_ops._backends.cpu.planning.placement import Array, Step, even_step, place_image
from acl_ops._backends.cpu.planning.scratch import Scratch, round_up
from acl_ops._backends.cpu.records import Box, Stencil
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Morphology, Sobel

_BORDERS = {
    "replicate": Border.REPLICATE,
    # No result reads the border, so any will do.
    "valid": Border.REPLICATE,
    "mirror": Border.MIRROR,
    "constant": Border.CONSTANT,
}
#: A staged tile with its halo. It may outgrow L1, since a pass needs only three rows at a time.
_TILE_BYTES = 64 << 10
#: Whole planes have no halo to spread over more rows, so their tiles stay within L1.
_PLANES_BYTES = 16 << 10
#: Memory streams best in whole rows, so only longer ones than these are cut.
_ROW_BYTES = 16 << 10
#: A tile is at least so many radii each way, so that its halo adds at most a quarter to each.
_SIDE_IN_RADII = 8


def plan(task: Morphology | Sobel, arrays: Sequence[Array]) -> Step:
    source, result = task.inputs[0], task.outputs[0]
    place, swapped = place_image(source.shape, result.shape, task.axes, arrays)
    if isinstance(task, Sobel):
        if swapped:
            arrays = [arrays[0], arrays[2], arrays[1]]
            place, _ = place_image(source.shape, result.shape, task.axes, arrays)
        lane = "float32" if result.dtype == "float16" else result.dtype
        name, family, arms, border = f"sobel {lane}", "sobel", [1], _BORDERS[task.border]
        reading, writing = (
            ports.conversion(source.dtype, lane),
            ports.conversion(lane, result.dtype),
        )
    else:
        lane, reading, writing = reductions.extreme_lanes(source.dtype)
        name, family, arms = f"cross {task.mode} {lane}", "window", task.cross_arms()
        border = _BORDERS["constant" if task.border == "constant" else "replicate"]
    lane_size = dtypes.ITEMSIZE[lane]
    all_ports = [
        ports.port(place, i, lane_size, writing if i else reading) for i in range(len(arrays))
    ]

    height, width = (source.shape[axis] for axis in (task.axes[::-1] if swapped else task.axes))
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
        crop=radius if task.border == "valid" else 0,
        border=border,
        constant=np.array(task.cval or 0).astype(lane).tobytes().ljust(FILLER_BYTES, b"\0"),
        margin=margin,
        pitch=pitch,
        region=scratch.take(size),
        other_region=scratch.take(size * (len(arms) > 1)),
        constant_row=scratch.take(pitch),
        spare=scratch.take(size * (not all(port["packed"] for port in all_ports))),
    )
    results = [scratch.take(size * (not ports.is_direct(port))) for port in all_ports[1:]]
    cost = source.size * lane_size * (len(arrays) + 1) * len(arms)
    halo = 0 if task.border == "valid" else radius
    windows = [Window(n, outputs=0, size=2 * radius + 1, before=halo) for n in (height, width)]
    tile = Box(planes, rows, columns, whole.channels)
    made = whole.columns * pixel
    advance = place.advance(windows[0], windows[1], made * len(arms), made)
    tiling = place.tiling(all_ports, tile, scratch, cost, advance)
    program = StencilProgram(tiling, plan=stencil, arms=arms, results=results)
    return place.step(program, name, all_ports)
