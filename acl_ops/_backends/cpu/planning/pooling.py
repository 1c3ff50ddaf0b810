"""Plans pooling, and dilation and erosion by a square, on the window engine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.pooling import PoolProgram
from acl_ops._backends.cpu.planning import columns as across_rows
from acl_ops._backends.cpu.planning import means, ports, reductions
from acl_ops._backends.cpu.planning.columns import IN_PASSES, MOST_TAPS, NOT_AT_ALL
from acl_ops._backends.cpu.planning.means import Means
from acl_ops._backends.cpu.planning.placement import (
    Array,
    Axis,
    Box,
    Placement,
    Scratch,
    Step,
    even_step,
    padded,
    place_image,
    round_up,
    unit_axis,
)
from acl_ops._backends.cpu.planning.reductions import Reduction
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Morphology, Pool

_TILE_BYTES = 8 << 10
_ROW_BYTES = 16 << 10
_STAGED_ROW_BYTES = 4 << 10
_STAGE_BYTES = 16 << 10
_MOST_STAGE_BYTES = 192 << 10


class _Image(NamedTuple):
    """Windows in memory order, and what a step along each adds to an index."""

    place: Placement
    rows: Window
    columns: Window
    weights: tuple[int, int]


def for_pool(task: Pool, arrays: Sequence[Array]) -> list[Step]:
    source, dtype = arrays[0], task.inputs[0].dtype
    windows = task.rows, task.columns
    if task.mode not in ("max", "min"):
        cells = np.prod([min(w.size, w.length) for w in windows], dtype=object)
        sums = reductions.total(dtype, task.mode, task.omit_nan, cells, arrays[1].dtype)
        division = means.plan(task, sums)
        last_lane = division.lane if division else sums.lane
        sums = sums._replace(writing=ports.conversion(last_lane, arrays[1].dtype))
        image = _image(task, windows, [source] * len(sums.streams) + [arrays[1]])
        return [_step(image, sums, division=division)]

    extreme = reductions.extreme(dtype, task.mode, task.omit_nan)
    steps = [_step(_image(task, windows, arrays[:2]), extreme)]
    if len(task.outputs) == 2:
        plane = task.rows.length * task.columns.length
        ranks = reductions.ranking(dtype, task.mode, task.omit_nan, plane, arrays[2].dtype)
        steps.append(_step(_image(task, windows, arrays[::2], indexed=True), ranks))
    return steps


def for_square(task: Morphology, arrays: Sequence[Array]) -> Step:
    extreme = reductions.extreme(task.inputs[0].dtype, task.mode, omit_nan=False)
    constant = None if task.cval is None else np.array(task.cval, extreme.lane).tobytes()
    return _step(_image(task, task.windows(), arrays), extreme, constant=constant)


def _image(
    task: Pool | Morphology,
    windows: tuple[Window, Window],
    arrays: Sequence[Array],
    indexed: bool = False,
) -> _Image:
    place, swapped = place_image(task.inputs[0].shape, task.outputs[0].shape, task.axes, arrays)
    weights = (windows[1].length, 1) if indexed else (0, 0)
    order = slice(None, None, -1 if swapped else 1)
    rows, columns = windows[order]
    image = _Image(place, rows, columns, (weights[order][0], weights[order][1]))
    if not (indexed and swapped):
        image = _reshaped_whole_plane(image)
    return image if indexed else _channels_as_columns(image)


def _reshaped_whole_plane(image: _Image) -> _Image:
    """A window that is a whole gapless plane may take any shape: choose one that fills vectors."""
    place, rows, columns, weights = image
    pixel, row = place.columns.strides[0], place.rows.strides[0]
    whole = all(
        w == Window(w.length, 1, w.length)._replace(stride=w.stride) for w in (rows, columns)
    )
    if not whole or (rows.length > 1 and row != pixel * columns.length):
        return image
    cells, channels = rows.length * columns.length, place.channels.length
    most = _STAGED_ROW_BYTES // (channels * place.arrays[0].itemsize)
    if channels * place.arrays[0].itemsize >= 4 * isa.vector_bytes():
        width = 1
    elif cells <= most and channels == 1:
        width = cells
    else:
        most = min(most, max(cells // 8, 1))
        width = next((n for n in range(most, most // 8, -1) if cells % n == 0), columns.length)
    strides = (*[pixel * width] * (len(place.arrays) - 1), 0)
    return _Image(
        place._replace(rows=Axis(1, strides)),
        Window(cells // width, 1, cells // width),
        Window(width, 1, width),
        (width * weights[1], weights[1]),
    )


def _channels_as_columns(image: _Image) -> _Image:
    """Where nothing is reduced along a row, it can be cut anywhere."""
    place, columns = image.place, image.columns
    if columns != Window(1, 1) or place.channels.length == 1:
        return image
    length = place.channels.length
    place = place._replace(columns=place.channels, channels=unit_axis(place.arrays))
    return image._replace(place=place, columns=Window(length, length))


def _reach(window: Window, outputs: int) -> int:
    """The cells, padding included, that some neighbouring windows span."""
    return (outputs - 1) * window.stride + window.span


def _quarterings(window: Window) -> int:
    taps, depth = min(window.size, window.length), 0
    while taps > MOST_TAPS:
        taps, depth = -(-taps // 4), depth + 1
    return depth


def _step(
    image: _Image,
    reduction: Reduction,
    division: Means | None = None,
    constant: bytes | None = None,
) -> Step:
    place = image.place
    # A constant border counts even where no tap would otherwise reach past the edge.
    rows, columns = (w if constant else w.trimmed() for w in (image.rows, image.columns))
    if columns.outputs == 1:
        columns = columns._replace(stride=columns.span)
    whole, vector = place.whole, isa.vector_bytes()
    pixel = reduction.size * whole.channels
    across = across_rows.plan(columns, reduction, whole.channels)
    last_size = dtypes.ITEMSIZE[division.lane] if division else reduction.size
    all_ports = [
        ports.port(place, i, reduction.size, *way) for i, way in enumerate(reduction.streams)
    ]
    staged = not all(map(ports.is_direct, all_ports))
    all_ports.append(ports.port(place, -1, last_size, reduction.writing))

    # Tiles are large enough that halos, which are read twice, stay a small part of them.
    budget = (_STAGED_ROW_BYTES if staged else _ROW_BYTES) // pixel
    halo = max(columns.span - columns.stride, 0)
    tile_columns = even_step(whole.columns, max(budget, 4 * halo) // columns.stride)
    reach = _reach(columns, tile_columns)
    row_bytes = min(reach, columns.length) * pixel
    pitch = round_up(row_bytes, vector)
    if across.way == IN_PASSES:
        longest = max(
            each["first"] + (tile_columns - 1) * each["further"] for each in across.passes
        )
        pitch = round_up(max(reach, longest) * pixel, vector) + vector
    pitch = max(pitch, round_up(tile_columns * pixel, vector))
    tile_rows = _TILE_BYTES // pitch
    if staged:
        halo = max(rows.span - rows.stride, 0)
        tile_rows = max(_STAGE_BYTES // pitch - halo, min(3 * halo, 32)) // rows.stride
    tile_rows = even_step(whole.rows, min(tile_rows, _MOST_STAGE_BYTES // 4 // pitch))
    source_rows = min(_reach(rows, tile_rows), rows.length)
    rows_ready = rows.size == 1 and across.way != NOT_AT_ALL and not across_rows.is_padded(columns)
    stage_whole = rows_ready or (
        source_rows * row_bytes <= _MOST_STAGE_BYTES
        and source_rows <= 4 * tile_rows * min(rows.size, rows.stride, MOST_TAPS)
    )
    stage_rows = source_rows if stage_whole else min(source_rows, MOST_TAPS)
    planes = min(_TILE_BYTES // (tile_rows * pitch), 4 * _STAGE_BYTES // (stage_rows * row_bytes))
    if staged:
        planes = min(planes, _STAGE_BYTES // (stage_rows * row_bytes))
    tile = Box(even_step(whole.planes, planes), tile_rows, tile_columns, whole.channels)

    scratch = Scratch()
    lines = tile.planes * tile.rows
    buffer_bytes = padded(lines * pitch)
    elements = lines * tile.columns * tile.channels
    used = {0} | {each["target"] for each in across.passes}
    row_axis, column_axis = map(across_rows.axis_struct, (rows, columns))
    by_pixel = across.way == across_rows.BY_PIXEL
    levels = [row_axis["levels"] * (i < len(reduction.streams)) for i in (0, 1)]
    stage_bytes = tile.planes * stage_rows * row_bytes
    filler = constant or reduction.identity
    plan = {
        "reduce": ports.kernel("window", f"reduce {reduction.name}"),
        "rows": row_axis,
        "columns": column_axis,
        "across": across.way,
        "filler": filler * (16 // len(filler)),
        "constant": constant is not None,
        "seamless": across.seamless,
        "rows_ready": rows_ready,
        "stage_whole": stage_whole,
        "vector_bytes": vector,
        "overread": across.overread,
        "row_weight": image.weights[0],
        "column_weight": image.weights[1],
        "pitch": pitch,
        "buffer_bytes": buffer_bytes,
        "buffers": [scratch.take(buffer_bytes * (number in used)) for number in range(4)],
        "sums": [
            scratch.take(elements * reduction.size * (i < len(reduction.streams))) for i in (0, 1)
        ],
        "means": scratch.take(elements * last_size * bool(division)),
        "cores": [
            scratch.take(n * buffer_bytes) for n in (*levels, column_axis["levels"] * by_pixel)
        ],
        "parts": scratch.take(
            4 * buffer_bytes * max(_quarterings(rows), _quarterings(columns) * by_pixel)
        ),
        "constants": scratch.take((pitch + 16) * (constant is not None)),
        "offsets": scratch.take(row_bytes * bool(image.weights[0])),
        "stage": scratch.take(stage_bytes),
        "spare": scratch.take(
            max(stage_bytes, elements * 8) * (not all(p["packed"] for p in all_ports))
        ),
    }
    averaging = division and division.struct(reduction, image.rows, image.columns, tile, scratch)
    cells = rows.length * columns.length + whole.rows * columns.length * (1 + len(across.passes))
    cost = place.plane_count * cells * pixel * len(reduction.streams)
    program = PoolProgram(
        plan=plan,
        averaging=averaging,
        passes=across.passes,
        **place.tiling(all_ports, tile, scratch, cost),
    )
    name = "+".join(["shared rows" if row_axis["levels"] else "rows", *across.kernels])
    return place.step(program, f"{name} {reduction.name}", all_ports)
