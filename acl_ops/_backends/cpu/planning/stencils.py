"""Plans Sobel and the cross."""

from collections.abc import Sequence

import numpy as np

from acl_ops._backends.cpu.drivers.stencil import StencilProgram
from acl_ops._backends.cpu.planning import ports, reductions
from acl_ops._backends.cpu.planning.placement import (
    Array,
    Box,
    Scratch,
    Step,
    even_step,
    place_image,
    round_up,
)
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Morphology, Sobel

_BORDERS = {"replicate": 0, "valid": 0, "mirror": 1, "constant": 2}
_TILE_BYTES = 64 << 10
#: Memory streams best in whole rows, so only longer ones than these are cut.
_ROW_BYTES = 16 << 10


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
    columns = even_step(whole.columns, max(_ROW_BYTES // pixel // radius, 8 * radius))
    margin = round_up(min(max(arms), width) * pixel, 64)
    pitch = 2 * margin + round_up(min(columns + 2 * radius, width) * pixel, 64)
    rows = even_step(whole.rows, max(_TILE_BYTES // pitch - 2 * radius, 8 * radius))
    plane_bytes = min(rows + 2 * radius, height) * pitch
    planes = even_step(whole.planes, _TILE_BYTES // 4 // plane_bytes)

    scratch = Scratch()
    size = planes * plane_bytes
    stencil = {
        "kernel": ports.kernel(family, name),
        "height": height,
        "width": width,
        "radius": radius,
        "crop": radius if task.border == "valid" else 0,
        "border": border,
        "constant": np.array(task.cval or 0).astype(lane).tobytes().ljust(8, b"\0"),
        "margin": margin,
        "pitch": pitch,
        "regions": [scratch.take(size), scratch.take(size * (len(arms) > 1))],
        "results": [scratch.take(size * (not ports.is_direct(all_ports[i]))) for i in (1, -1)],
        "constant_row": scratch.take(pitch),
        "spare": scratch.take(size * (not all(port["packed"] for port in all_ports))),
    }
    cost = source.size * lane_size * (len(arrays) + 1) * len(arms)
    halo = 0 if task.border == "valid" else radius
    windows = [Window(n, 0, 2 * radius + 1, before=halo) for n in (height, width)]
    tile = Box(planes, rows, columns, whole.channels)
    made = whole.columns * pixel
    advance = place.advance(windows[0], windows[1], (made * len(arms), made))
    tiling = place.tiling(all_ports, tile, scratch, cost, advance)
    return place.step(StencilProgram(plan=stencil, arms=arms, **tiling), name, all_ports)
