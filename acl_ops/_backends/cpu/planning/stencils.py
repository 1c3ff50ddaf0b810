"""Plans Sobel and the cross."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acl_ops._backends.cpu.drivers.programs import StencilProgram
from acl_ops._backends.cpu.planning.reduce import lane_types
from acl_ops._backends.cpu.planning.reduce.onepass import planners as onepass
from acl_ops._backends.cpu.planning.reduce.onepass.program import Recipe
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.axis import EDGES
from acl_ops._backends.cpu.planning.tiling.images import Image, oriented
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step, even_step
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch, round_up
from acl_ops._backends.cpu.records.constants import CACHE_LINE, Kernel, SparseConstants
from acl_ops._backends.cpu.records.structs import FILLER_BYTES, Box, Edge, Stencil
from acl_ops._core import dtypes, ranges
from acl_ops._core.geometry import Border, Window
from acl_ops._core.op import Op
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.statistics import Extreme
from acl_ops._core.task import Task

#: The size of a staged tile with its halo. It may outgrow L1, as a pass needs only three rows at
#: once.
_TILE_BYTES = 64 << 10
#: Whole planes have no halo to spread over more rows, so their tiles stay within L1.
_PLANES_BYTES = 16 << 10
#: Memory streams best in whole rows, so only longer ones than these are cut.
_ROW_BYTES = 16 << 10
#: A tile is at least so many radii each way, so that its halo adds at most a quarter to each.
_SIDE_IN_RADII = 8
#: Starting each row and margin on a cache line would add over a third to rows shorter than this.
#: They lie close instead, if there are so many in a tile that it would outgrow L2.
_SHORT_ROW_BYTES, _MOST_ALIGNED_ROWS = 8 * CACHE_LINE, 2048


class _Rule(NamedTuple):
    """A kernel, and how far it reaches in each of its passes."""

    family: str
    name: str
    arms: list[int]
    #: The bytes of a lane that the kernel works on, and the conversions to and from such lanes.
    lane_size: int
    reading: Kernel
    writing: Kernel
    #: A Border's mode, and one lane of its value.
    border: str
    constant: bytes = b""
    constants: SparseConstants | None = None


class Strength(Correlate):
    """Sobel of bytes with the one result |gx| + |gy|. It exists only inside a fused pass."""


class Diamond(Op):
    """A run of extremes under the cross, whose taps lie these `arms` apart.

    The border is that of the first pass. Unless it is "valid", the later ones replicate.
    """

    statistic: Extreme
    arms: tuple[int, ...]
    border: Border


def takes_sobel(task: Task[Correlate]) -> bool:
    """The kernel finds missing cells as floats, in which integers as wide run together."""
    op, lane = task.op, dtypes.working_float(task.outputs[0].dtype)
    finds_missing = not (op.has_missing_cells and ranges.is_rounded(task.inputs[0].dtype, lane))
    return op.is_sobel and op.border.mode not in ("wrap", "reflect") and finds_missing


def sobel(task: Task[Correlate], arrays: Sequence[Array]) -> list[Step]:
    (source, *results), (mode, value, _), dtype = arrays, task.op.border, arrays[1].dtype
    lane = "float32" if dtype in dtypes.SHORT_FLOATS else dtype
    conversions = ports.conversion(source.dtype, lane), ports.conversion(lane, dtype)
    constant = np.array(0 if value is None else value).astype(lane).tobytes()
    name = f"{'strength' if isinstance(task.op, Strength) else 'sobel'} {lane}"
    rule = _Rule("sobel", name, [1], len(constant), *conversions, mode, constant)
    image, swapped = oriented(task, task.windows, arrays, None)
    if swapped:
        image, _ = oriented(task, task.windows, [source, *results[::-1]], None)
    if task.op.has_missing_cells:
        nodata = task.op.holes.nodata
        missing = SparseConstants(nodata=math.nan if nodata is None else nodata)
        return [_plan(image, rule._replace(name=f"sparse {lane}", constants=missing))]
    stored = dtypes.bytes_of(0 if value is None else value, source.dtype)
    recipe = Recipe("sobel", constant, stored, edge=EDGES[mode])
    return [(dtype == "int16" and onepass.plan_sobel(image, recipe)) or _plan(image, rule)]


def diamond(task: Task[Diamond], arrays: Sequence[Array]) -> list[Step]:
    op, dtype, (mode, value, _) = task.op, arrays[0].dtype, task.op.border
    how = lane_types.extreme(dtype, op.statistic, omit_nan=False)
    constant = b"" if value is None else lane_types.extreme_constant(value, dtype, op.statistic)
    conversions = how.streams[0].convert, how.writing
    rule = _Rule("window", f"cross {how.name}", [*op.arms], how.size, *conversions, mode, constant)
    return [_plan(oriented(task, task.windows, arrays, None)[0], rule)]


def _plan(image: Image, rule: _Rule) -> Step:
    family, name, arms, lane_size, reading, writing, border, constant, constants = rule
    place = image.place
    all_ports = [
        ports.port(place, i, lane_size, writing if i else reading) for i in range(len(place.arrays))
    ]

    height, width = image.rows.length, image.columns.length
    whole, radius = place.whole, sum(arms)
    pixel = lane_size * whole.channels
    columns = even_step(whole.columns, max(_ROW_BYTES // pixel // radius, _SIDE_IN_RADII * radius))
    is_tall = min(height, _SIDE_IN_RADII * radius) > _MOST_ALIGNED_ROWS
    unit = lane_size if is_tall and width * pixel < _SHORT_ROW_BYTES else CACHE_LINE
    margin = round_up(min(max(arms), width) * pixel, unit)
    pitch = 2 * margin + round_up(min(columns + 2 * radius, width) * pixel, unit)
    rows = even_step(whole.rows, max(_TILE_BYTES // pitch - 2 * radius, _SIDE_IN_RADII * radius))
    plane_bytes = min(rows + 2 * radius, height) * pitch
    planes = even_step(whole.planes, _PLANES_BYTES // plane_bytes)

    scratch = Scratch()
    size = planes * plane_bytes
    widest = size * -(-max(port["itemsize"] for port in all_ports) // lane_size)
    stencil = Stencil(
        kernel=ports.kernel(family, name, constants),
        height=height,
        width=width,
        radius=radius,
        first_row=image.rows.start(0) + image.rows.span // 2,
        first_column=image.columns.start(0) + image.columns.span // 2,
        # Passes before the last read the border even under "valid", but no result shows it.
        border=Edge.REPLICATE if border == "valid" else EDGES[border],
        constant=constant.ljust(FILLER_BYTES, b"\0"),
        margin=margin,
        pitch=pitch,
        region=scratch.take(size),
        other_region=scratch.take(size if len(arms) > 1 else 0),
        constant_row=scratch.take(pitch),
        spare=scratch.take(0 if all(port["packed"] for port in all_ports) else widest),
    )
    results = [scratch.take(0 if ports.is_direct(port) else size) for port in all_ports[1:]]
    cost = place.plane_count * height * width * pixel * (len(all_ports) + 1) * len(arms)
    halo = 0 if border == "valid" else radius
    windows = [Window(n, outputs=0, size=2 * radius + 1, before=halo) for n in (height, width)]
    tile = Box(planes, rows, columns, whole.channels)
    made = whole.columns * pixel
    advance = place.advance(windows[0], windows[1], made * len(arms), made)
    tiling = place.tiling(all_ports, tile, scratch, cost, advance)
    program = StencilProgram(tiling, plan=stencil, arms=arms, results=results)
    return place.step(program, name, all_ports)
