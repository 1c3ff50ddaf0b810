"""Plans the sums, means and spreads of a window that moves along rows of floats, gaps included."""

from collections.abc import Sequence

from acl_ops._backends.cpu.drivers.programs import SeriesProgram
from acl_ops._backends.cpu.planning.reduce.moments import HEAD_BYTES
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.axis import EDGES, reduced_axis
from acl_ops._backends.cpu.planning.tiling.placement import NO_ADVANCE, Array, Step, place_image
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch
from acl_ops._backends.cpu.records.constants import (
    SLIDING_LANES,
    Kernel,
    MomentsConstants,
    MovingConstants,
)
from acl_ops._backends.cpu.records.structs import Box, Edge, SeriesPlan
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Pool, Reduce
from acl_ops._core.statistics import AVG, SUM, Spread
from acl_ops._core.task import Task

#: With no NaN to leave out, a tree of sums adds float32 in twice as many lanes. It wins below this.
_LEAST_TAPS_OF_PLAIN_FLOAT32 = 128
#: The `running` kernel stages no border, and wins on an image's rows of doubles below this.
_LEAST_TAPS_BESIDE_RUNNING = 32
#: Shorter rows take longer to start than to sum: with NaN to leave out, and beside a tree of sums.
_LEAST_OUTPUTS, _LEAST_PLAIN_OUTPUTS = 16, 256
#: Many lines are better taken side by side than cut into segments shorter than this.
_LEAST_SEGMENT = 64
#: A tile of sums starts by reading a window's length. It is so many windows long, or has so many
#: bytes of results if that is more.
_SUMMED_WINDOWS, _SUMMED_BYTES = 4, 128 << 10
#: The same for each segment of a spread's tile, whose buffers should stay in L2.
_SEGMENT_WINDOWS, _SEGMENT_BYTES = 2, 4 << 10
#: A spread keeps some hundreds of bytes for each tap. Longer windows are taken in chunks elsewhere.
_MOST_TAPS_OF_SPREAD = 1 << 13
#: The spare bytes for each cell of a sum's window: a sum and a count.
_RING_BYTES_PER_TAP = 16
#: Roughly the kernels' times over that of a copy.
_SLOWNESS_OF_SUMS, _SLOWNESS_OF_SPREADS = 2, 8


def plan(task: Task[Pool], arrays: Sequence[Array], only_if_quickest: bool = True) -> Step | None:
    """Returns None unless the windows lie along the fastest axis alone, and these kernels fit."""
    op, dtype = task.op, arrays[0].dtype
    if len(task.windows) != 2 or not _takes(op, dtype, arrays[-1].dtype):
        return None
    place, is_swapped = place_image(task, arrays)
    rows, line = task.windows[::-1] if is_swapped else task.windows
    if rows != Window(rows.length, rows.length) or place.channels.length > 1 or not _fits(op, line):
        return None
    if only_if_quickest and not _is_quickest(op, dtype, line, place.plane_count * rows.length):
        return None
    size, is_spread = arrays[0].itemsize, isinstance(op.statistic, Spread)
    if is_spread:
        segment = line.size * max(_SEGMENT_WINDOWS, _SEGMENT_BYTES // size // line.size)
        outputs, name = SLIDING_LANES * segment, f"moments series {dtype}"
        # The last tile's segments can have a further result for each of their number.
        turned = SLIDING_LANES * (segment + SLIDING_LANES + line.size) * size
        kernel, spare = _spread_kernel(op, name, dtype, line), line.size * HEAD_BYTES + 2 * turned
    else:
        outputs, name = max(_SUMMED_WINDOWS * line.size, _SUMMED_BYTES // size), f"moving {dtype}"
        kernel, spare = _sum_kernel(op, name), line.size * _RING_BYTES_PER_TAP
    outputs = min(outputs, line.outputs)
    source, result = all_ports = [ports.port(place, number, size) for number in range(2)]
    edge, scratch = _edge(op), Scratch()
    is_staged = not source["packed"] or (line.is_padded and edge != Edge.ABSENT)
    series = SeriesPlan(
        kernel=kernel,
        line=reduced_axis(line),
        edge=edge,
        constant=op.border.cell if op.border else 0,
        stage=scratch.take((outputs + line.size) * size if is_staged else 0),
        made=scratch.take(0 if result["packed"] else outputs * size),
        spare=scratch.take(spare),
    )
    cost = 2 * task.outputs[0].nbytes * (_SLOWNESS_OF_SPREADS if is_spread else _SLOWNESS_OF_SUMS)
    tile = Box(1, 1, outputs, 1)
    tiling = place.tiling(all_ports, tile, scratch, cost, NO_ADVANCE, rows_first=False)
    return place.step(SeriesProgram(tiling, plan=series), name, all_ports)


def _takes(op: Pool, source: str, result: str) -> bool:
    return (
        isinstance(op, Reduce)
        and (op.statistic in (SUM, AVG) or isinstance(op.statistic, Spread))
        and source == result in ("float32", "float64")
        and not (op.masked or op.footprint or op.holes.keep or op.holes.nodata is not None)
        and not (op.count_padding and (op.omit_nan or op.least_count))
    )


def _fits(op: Pool, line: Window) -> bool:
    """A window of over twice the row would have the kernels spend their time on padding."""
    most = _MOST_TAPS_OF_SPREAD if isinstance(op.statistic, Spread) else line.size
    least = max(2, op.least_count, op.ddof + 1)
    return line.stride == line.dilation == 1 and least <= line.size <= min(most, 2 * line.length)


def _is_quickest(op: Pool, dtype: str, line: Window, lines: int) -> bool:
    if isinstance(op.statistic, Spread):
        segment = max(line.size, _LEAST_SEGMENT) if lines >= SLIDING_LANES else 1
        return line.outputs >= SLIDING_LANES * segment
    if op.omit_nan:
        return line.outputs >= _LEAST_OUTPUTS
    least_taps = _LEAST_TAPS_BESIDE_RUNNING if op.border and lines > 1 else 0
    least_taps = _LEAST_TAPS_OF_PLAIN_FLOAT32 if dtype == "float32" else least_taps
    return line.outputs >= _LEAST_PLAIN_OUTPUTS and line.size >= least_taps


def _edge(op: Pool) -> Edge:
    if op.border:
        return EDGES[op.border.mode]
    return Edge.CONSTANT if op.count_padding else Edge.ABSENT


def _sum_kernel(op: Pool, name: str) -> Kernel:
    constants = MovingConstants(
        divides=op.statistic.divides, omit_nan=op.omit_nan, least=op.least_count
    )
    return ports.kernel("moving", name, constants)


def _spread_kernel(op: Pool, name: str, dtype: str, line: Window) -> Kernel:
    assert isinstance(op.statistic, Spread)
    constants = MomentsConstants(
        merges=False,
        counted=op.omit_nan,
        sifts=op.omit_nan,
        precise=dtype == "float64",
        finishes=True,
        rooted=op.statistic.rooted,
        narrows=dtype == "float32",
        least=op.least_count,
        ddof=op.ddof,
        correction=line.size / (line.size - op.ddof),
        windows_apart=1,
        taps_apart=1,
    )
    return ports.kernel("moments", name, constants)
