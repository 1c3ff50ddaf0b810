"""Plans Resample and Gather, and the extremes of adaptive pooling that need neither."""

from collections.abc import Sequence
from math import ceil, gcd
from typing import Any, NamedTuple

import numpy as np

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import ResamplingProgram
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.placement import (
    NO_ADVANCE,
    Array,
    Placement,
    Step,
    even_step,
    place_image,
)
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch, round_up
from acl_ops._backends.cpu.planning.weighted import lanes, terms
from acl_ops._backends.cpu.planning.weighted.terms import Terms
from acl_ops._backends.cpu.records.constants import (
    CACHE_LINE,
    STRIP_VECTORS,
    TERMS_IN_TURN,
    WIDEST_VECTOR,
    Kernel,
)
from acl_ops._backends.cpu.records.structs import Box, Port, Resampling
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.ops.resizing import AdaptiveExtreme
from acl_ops._core.pipeline.correlate import working_dtype
from acl_ops._core.pipeline.resample import Gather
from acl_ops._core.spacing import Spacing, Table
from acl_ops._core.task import Task

#: The bytes of a tile's row, before or after it is resampled. Shorter rows stream badly.
_ROW_BYTES = 32 << 10
#: The bytes of all its rows. Small planes share a tile up to this, and long windows get fewer rows.
_LEAST_TILE_BYTES, _MOST_TILE_BYTES = 16 << 10, 512 << 10
#: Rows that have to be converted first are added up so many at a time.
_STAGED_ROWS = 8
#: If there are to be so many times the rows, to go along them first saves more than it repeats:
#: a tile then reads up to so many more than its share, and so it has so many rows.
_LEAST_ENLARGING, _HALO_ROWS, _ENLARGED_ROWS = 1.2, 4, 32


class Work(NamedTuple):
    """What is taken of a result's cells, and in which dtype."""

    #: "sum", "max" or "min". None copies the one cell.
    statistic: str | None
    lane: str


class _Along(NamedTuple):
    """A way to go along a tile's rows. The last three fields are those of Resampling."""

    name: str
    terms: Terms | None
    kernel: Kernel = ports.ABSENT
    unit: int = 0
    bytes_per_bound: int = 0


def takes_extreme(op: AdaptiveExtreme) -> bool:
    """Whether its windows are plain, and its cells exact in the floats that kernels compare."""
    is_exact = op.dtype in dtypes.FLOATS or (op.dtype != "bool" and dtypes.ITEMSIZE[op.dtype] <= 2)
    return is_exact and len(op.axes) <= 2 and not (op.indices or op.has_missing_cells)


def plan(task: Task[Any], arrays: Sequence[Array]) -> list[Step]:
    task, (source, result) = lanes.with_two_long_axes(task, arrays[0]), arrays
    place, is_swapped = place_image(task, arrays)
    rows, columns = task.windows[::-1] if is_swapped else task.windows
    statistic, lane = work = work_of(task)
    size = dtypes.ITEMSIZE[lane]
    reading = ports.port(place, 0, size, ports.conversion(source.dtype, lane))
    writing = ports.port(place, 1, size, lanes.rounding(lane, result.dtype))
    down = terms.of_lines(_table(rows), 1, lane)
    along = _along(columns, place.channels.length, work)
    of_lanes, of_cells = _row_kernels(work, source.dtype, reading)

    pixel = place.channels.length * size
    is_along_first = bool(along.terms) and enlarges(rows.spacing, rows.length)
    width, starts, stops = _strips(columns, pixel, along.bytes_per_bound)
    line = max(stop - start for start, stop in zip(starts, stops, strict=True)) * pixel
    pitch = round_up(line, CACHE_LINE) | CACHE_LINE
    wide_pitch = round_up(width * pixel, CACHE_LINE) | CACHE_LINE
    least_rows = _ENLARGED_ROWS if is_along_first else STRIP_VECTORS
    tile = _tile(place, width, max(pitch, width * pixel), least_rows)
    # A Gather reads rows where they lie, so it stages at most one at a time.
    height = tile.planes * (tile.rows + _HALO_ROWS * is_along_first) if statistic else 1
    tile_bytes = tile.planes * tile.rows * width * pixel
    # To gather a row may overwrite what follows it, so no such copy goes straight to the result.
    writes_in_place = _can_write(writing, tile) and bool(statistic or reading["packed"])
    is_staged = statistic and of_cells is ports.ABSENT
    # Evenly spaced rows that are gathered or scattered together go as one.
    gathered = line * (height if is_along_first else 1)
    unpacked = max(gathered * (not reading["packed"]), tile_bytes * (not writing["packed"]))
    depth = max(halvings(each) for each in (down, along.terms) if each)

    scratch = Scratch()
    record = Resampling(
        sum_of_lanes=of_lanes,
        sum_of_cells=of_cells,
        along=along.kernel,
        unit=along.unit,
        bytes_per_bound=along.bytes_per_bound,
        staged=scratch.take_series(line, _STAGED_ROWS if is_staged else 0),
        halves=scratch.take_series(line, depth),
        summed=scratch.take(height * pitch + WIDEST_VECTOR if along.terms else 0),
        summed_pitch=pitch,
        interpolated=scratch.take(height * wide_pitch * is_along_first),
        interpolated_pitch=wide_pitch,
        results=scratch.take(0 if writes_in_place else tile_bytes),
        spare=scratch.take(unpacked and unpacked + WIDEST_VECTOR),
    )
    cost = len(down.offsets) * columns.length * pixel * place.plane_count + task.outputs[0].nbytes
    tiling = place.tiling([reading, writing], tile, scratch, cost, NO_ADVANCE, rows_first=False)
    program = ResamplingProgram(
        tiling, plan=record, down=down, along=along.terms, starts=starts, stops=stops
    )
    names = f"rows {statistic} {lane}" if statistic else "copy rows", along.name
    return [place.step(program, ", ".join(filter(None, names)), [reading, writing])]


def enlarges(spacing: Spacing | None, length: int) -> bool:
    """Whether it interpolates many more rows. A piece decides as the whole does, for equal bits."""
    if (
        not spacing
        or spacing.method not in ("linear", "cubic")
        or spacing.transposed_to is not None
    ):
        return False
    return spacing.size >= _LEAST_ENLARGING * (spacing.part.length if spacing.part else length)


def halvings(lines: Terms) -> int:
    """How often the driver may have to halve the longest of these sums."""
    return ((int(np.diff(lines.bounds).max()) - 1) // _STAGED_ROWS).bit_length()


def work_of(task: Task[Any]) -> Work:
    op, source = task.op, task.inputs[0].dtype
    if isinstance(op, AdaptiveExtreme):
        return Work(op.statistic.name, dtypes.working_float(source))
    return Work(None, source) if isinstance(op, Gather) else Work("sum", working_dtype(task))


def _row_kernels(work: Work, source: str, reading: Port) -> tuple[Kernel, Kernel]:
    """The kernel that joins rows of lanes, and any that joins the input's where they lie."""
    if not work.statistic:
        return ports.ABSENT, ports.ABSENT
    of_lanes, of_cells = (f"rows {work.statistic} {x} {work.lane}" for x in (work.lane, source))
    is_direct = reading["packed"] and isa.has("tables", of_cells)
    in_place = ports.kernel("tables", of_cells) if is_direct else ports.ABSENT
    return ports.kernel("tables", of_lanes), in_place


def _can_write(writing: Port, tile: Box) -> bool:
    """Whether kernels can write the result's memory, in which a tile's rows are evenly spaced."""
    strides = writing["strides"]
    are_even = 1 in (tile.planes, tile.rows) or strides["plane"] == tile.rows * strides["row"]
    return ports.is_direct(writing) and are_even


def _table(window: Window) -> Table:
    if window.spacing:
        return window.spacing.table(window.length)
    return Table(np.arange(window.length), np.ones((window.length, 1)))


def _along(columns: Window, channels: int, work: Work) -> _Along:
    if columns.spacing is None:
        return _Along("", None)
    (statistic, lane), table, vector = work, _table(columns), isa.vector_bytes()
    size = dtypes.ITEMSIZE[lane]
    pixel = channels * size
    costs = _costs(columns, table.weights.shape[1], channels, work)
    way = min(costs, key=costs.__getitem__)
    if way == "lines":
        return _Along(way, terms.of_lines(table, pixel, lane))
    if not statistic:
        # Cells of any dtype are moved as bytes, or as words where those shuffle more quickly.
        lane = "uint32" if pixel % 4 == 0 and way == "shuffle" else "uint8"
        channels, size = pixel // dtypes.ITEMSIZE[lane], dtypes.ITEMSIZE[lane]
    if way == "pixel":
        made, bytes_per_bound = terms.of_lines(table, pixel, lane), pixel
    elif way == "packs":
        made, bytes_per_bound = terms.packed(table, lane, vector), vector
    elif way == "dot":
        made, bytes_per_bound = terms.dotted(table, channels, lane, vector), size
    else:
        made, bytes_per_bound = terms.shuffled(table, channels, lane, vector), vector
    name = " ".join(filter(None, (way, statistic, lane)))
    return _Along(name, made, ports.kernel("tables", name), size, bytes_per_bound)


def _costs(columns: Window, taps: int, channels: int, work: Work) -> dict[str, float]:
    """The cycles that a pixel takes in each way that can make it, as measured on Zen 3.

    With "lines" the driver takes each pixel as it did the rows. The others are kernels.
    """
    size = dtypes.ITEMSIZE[work.lane]
    vectors = channels * size / isa.vector_bytes()
    costs = {"lines": 30 + taps * (vectors + 3)}
    if taps <= TERMS_IN_TURN and vectors < 4:
        # The results of a vector lie among so many vectors of cells.
        spread = ceil(min(columns.length / columns.outputs, 1 / vectors + 1))
        costs["shuffle"] = vectors * (1.8 * taps * spread + 1)
        if not work.statistic:
            costs["shuffle"] += vectors * (spread + 1)  # Rows go singly, and share no tables.
            if channels * size % 4 and isa.vector_bytes() == WIDEST_VECTOR:
                # Without VBMI, AVX-512 shuffles bytes in four steps. The factor is a Xeon's.
                costs["shuffle"] *= 2
    # A grey pixel's spare lanes would weigh stale memory, whose subnormals stall Intel's CPUs.
    if taps <= TERMS_IN_TURN and vectors <= 1 and (channels > 1 or not work.statistic):
        costs["pixel"] = 0.8 * taps + 1.6 if work.statistic else 1.1
    if work.statistic:
        costs["dot"] = channels * (1.5 * taps * vectors + 12)
        packs = ceil(taps * size / terms.PACK_BYTES)
        if channels == 1 and packs <= TERMS_IN_TURN:
            # A vector costs as much if it has fewer results than lanes.
            costs["packs"] = 1.4 * packs / min(columns.outputs * vectors, 1)
    return costs


def _strips(columns: Window, pixel: int, bytes_per_bound: int) -> tuple[int, list[int], list[int]]:
    """Returns the columns of a tile, and where the cells that each tile reads start and stop."""
    most = _ROW_BYTES // pixel * min(columns.outputs, columns.length) // columns.length
    width = even_step(columns.outputs, most)
    # A tile begins at one of the bounds.
    unit = bytes_per_bound // gcd(bytes_per_bound, pixel) or 1
    width = min(round_up(width, unit), columns.outputs)
    firsts = np.arange(0, columns.outputs, width)
    if columns.spacing is None:
        return width, firsts.tolist(), np.minimum(firsts + width, columns.length).tolist()
    cells = _table(columns).cells
    starts, stops = cells[firsts, 0], np.maximum.reduceat(cells.max(axis=1), firsts) + 1
    return width, starts.tolist(), stops.tolist()


def _tile(place: Placement, width: int, row_bytes: int, least_rows: int) -> Box:
    """A tile has a strip of rows, or of whole planes, if there is room."""
    height = max(round_up(_LEAST_TILE_BYTES // row_bytes, STRIP_VECTORS), least_rows)
    height = min(height, max(_MOST_TILE_BYTES // row_bytes, 1))
    rows = min(height, place.rows.length)
    return Box(min(height // rows, place.planes.length), rows, width, place.channels.length)
