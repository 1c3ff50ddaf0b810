"""Plans floor, the logical functions, and magnitude and phase."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from acl_ops._backends.cpu.drivers.programs import MapProgram
from acl_ops._backends.cpu.planning.tiling import placement, ports
from acl_ops._backends.cpu.planning.tiling.placement import NO_ADVANCE, Array, Placement, Step
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch
from acl_ops._backends.cpu.records.constants import (
    LEAST_PREFETCHED_BYTES,
    WIDEST_VECTOR,
    CodesConstants,
    CopyConstants,
    JointTruthConstants,
    Kernel,
    KernelConstants,
    PolarConstants,
    SlopesConstants,
    TruthConstants,
)
from acl_ops._backends.cpu.records.structs import Box
from acl_ops._core import dtypes
from acl_ops._core.pipeline.adjoints import PolarAdjoint
from acl_ops._core.pipeline.pointwise import Floor, Logical, Polar
from acl_ops._core.planes import merged
from acl_ops._core.task import Task

#: The size of a tile of the first array's lanes. Every array's stage must fit L1 at once.
_STAGED_TILE_BYTES = 8 << 10
#: With nothing staged, a tile need only be long enough to hide the cost of starting it.
_DIRECT_TILE_BYTES = 1 << 16
#: A result this large would stay in no cache, so its stores go past them.
_STREAMED_BYTES = 32 << 20
#: Rows of fewer elements are joined, as a kernel call for each would cost more than copying.
_SHORT_ROW = 64
#: A fastest axis up to this long is the channels of a pixel, which one shuffle can gather.
_MOST_CHANNELS = 8
#: Tiles are cut at multiples of this, which are whole vectors of any lane.
_COLUMN_UNIT = WIDEST_VECTOR


class Lanes(NamedTuple):
    """The size of what a kernel sees of an array's elements, and the conversion between them.

    With size 0 it sees one element for a whole row. The array must not vary along the row, nor
    from row to row if they are short enough to be joined.
    """

    size: int
    convert: Kernel = ports.ABSENT


class RowWork(NamedTuple):
    """A row kernel, with its name in profiles."""

    name: str
    kernel: Kernel
    #: What the kernel sees of each array.
    lanes: list[Lanes]
    #: Roughly the kernel's time over that of a copy.
    slowness: int = 1
    #: Whether the kernel can store past the caches.
    can_stream: bool = False


def is_streamed(result_bytes: int) -> bool:
    return result_bytes >= _STREAMED_BYTES


def _plan(task: Task[Any], arrays: Sequence[Array], work: RowWork) -> list[Step]:
    return [plan_map(task.outputs[0].shape, arrays, len(task.inputs), work)]


def plan_map(
    shape: Sequence[int],
    arrays: Sequence[Array],
    sources: int,
    work: RowWork,
    make: Callable[..., MapProgram] = MapProgram,
    scratch: Scratch | None = None,
) -> Step:
    """Plan a row kernel over arrays of one shape: so many `sources`, and then the targets.

    `make` builds the program, and `scratch` has any buffers that it needs.
    """
    place, elements = _place(shape, arrays), math.prod(shape)
    all_ports = [ports.port(place, i, *lane) for i, lane in enumerate(work.lanes)]
    for port in all_ports:
        port["packed"] |= not port["lane_size"]
    whole = place.whole
    flat = whole.columns * whole.channels < _SHORT_ROW and whole.rows > 1
    staged = flat or not all(map(ports.is_direct, all_ports))
    result, result_bytes = all_ports[-1], elements * arrays[sources].itemsize
    gapless = place.rows.strides[-1] == whole.columns * place.columns.strides[-1]
    unstaged = ports.is_direct(result) and (gapless or not flat)
    result["streamed"] = work.can_stream and unstaged and is_streamed(result_bytes)
    widest = max(max(port["lane_size"], port["itemsize"]) for port in all_ports)
    budget = _STAGED_TILE_BYTES if staged else _DIRECT_TILE_BYTES
    step = _tile(place, budget // work.lanes[0].size)

    scratch = scratch or Scratch()
    size = math.prod(step) * widest if staged else 0
    buffers, spare = [scratch.take(size) for _ in arrays], scratch.take(size)
    cost = elements * sum(a.itemsize for a in arrays) * work.slowness
    tiling = place.tiling(all_ports, step, scratch, cost, NO_ADVANCE, rows_first=False)
    program = make(
        tiling,
        kernel=work.kernel,
        sources=sources,
        flat=flat,
        prefetched=result_bytes >= LEAST_PREFETCHED_BYTES,
        buffers=buffers,
        spare=spare,
    )
    name = f"{work.name} streamed" if result["streamed"] else work.name
    return place.step(program, name, all_ports)


def _place(shape: Sequence[int], arrays: Sequence[Array]) -> Placement:
    axes = merged(shape, [array.strides for array in arrays], range(len(shape)))
    unit = placement.unit_extent(arrays)
    channels = axes.pop(0) if len(axes) > 1 and axes[0].length <= _MOST_CHANNELS else unit
    columns, rows, planes, *outer = axes + [unit] * (3 - len(axes))
    return Placement(arrays, outer, planes, rows, columns, channels)


def _tile(place: Placement, elements: int) -> Box:
    whole = place.whole
    pixels = elements // whole.channels
    strides = zip(place.rows.strides, place.columns.strides, strict=True)
    # An array that lies the other way round is best read in squares.
    transposed = whole.rows > 1 and any(0 < abs(row) < abs(column) for row, column in strides)
    most = _COLUMN_UNIT if transposed else pixels // _COLUMN_UNIT * _COLUMN_UNIT or pixels
    columns = min(whole.columns, most)
    rows = max(1, min(whole.rows, pixels // columns))
    return Box(max(1, min(whole.planes, pixels // (rows * columns))), rows, columns, whole.channels)


def _simple(name: str, lanes: list[Lanes]) -> RowWork:
    constants = CopyConstants(itemsize=lanes[0].size) if name == "copy" else None
    kernel = ports.kernel("elementwise", name, constants)
    # A vector of floats narrows to less than a vector of 16-bit ones, which cannot be streamed.
    return RowWork(name, kernel, lanes, can_stream=not name.endswith("float16"))


def copy(shape: Sequence[int], source: Array, target: Array) -> Step:
    kernel = ports.kernel("elementwise", "copy", CopyConstants(itemsize=source.itemsize))
    return plan_map(
        shape, [source, target], 1, RowWork("copy", kernel, [Lanes(source.itemsize)] * 2)
    )


def floor(task: Task[Floor], arrays: Sequence[Array]) -> list[Step]:
    dtype = task.inputs[0].dtype
    plain = Lanes(dtypes.ITEMSIZE[dtype])
    source = Lanes(1, ports.conversion("bool", "uint8")) if dtype == "bool" else plain
    name = f"floor {dtype}" if dtype in dtypes.FLOATS else "copy"
    return _plan(task, arrays, _simple(name, [source, plain]))


def logical(task: Task[Logical], arrays: Sequence[Array]) -> list[Step]:
    first, last, function = task.inputs[0].dtype, task.inputs[-1].dtype, task.op.function
    size = dtypes.ITEMSIZE[first]
    if function != "not" and first == last and 1 < size <= 8:
        constants = JointTruthConstants(bits=_truth_bits(first), both=function == "and")
        kernel = ports.kernel("convert", f"joint_truth {size}", constants)
        work = RowWork(f"{function} {first}", kernel, [Lanes(n) for n in (size, size, 1)])
    elif function != "not" and (column := _column_of_bytes(task, arrays)) is not None:
        other, arrays = arrays[1 - column], [arrays[1 - column], arrays[column], arrays[2]]
        work = _simple(f"{function}_byte", [Lanes(1, truth(other.dtype)), Lanes(0), Lanes(1)])
    else:
        work = _simple(function, [Lanes(1, truth(x.dtype)) for x in task.operands])
    return _plan(task, arrays, work)


def _column_of_bytes(task: Task[Logical], arrays: Sequence[Array]) -> int | None:
    """The number of an input of bytes that is constant along long rows, which need not copy it."""
    place = _place(task.outputs[0].shape, arrays)
    if place.channels.length > 1 or place.columns.length < _SHORT_ROW:
        return None
    return next(
        (n for n in (1, 0) if arrays[n].itemsize == 1 and not place.columns.strides[n]), None
    )


def truth(dtype: str) -> Kernel:
    """The kernel that turns elements into bytes that are 0 where those are false."""
    if (size := dtypes.ITEMSIZE[dtype]) == 1:
        return ports.ABSENT
    return ports.kernel("convert", f"truth {size}", TruthConstants(bits=_truth_bits(dtype)))


def _truth_bits(dtype: str) -> int:
    """The bits that make an element true: all but the signs of floats, since -0.0 is false."""
    if dtype in dtypes.COMPLEX:
        return 0x7FFFFFFF7FFFFFFF
    return (1 << 8 * dtypes.ITEMSIZE[dtype] - 1) - 1 if dtype in dtypes.FLOATS else -1


def polar(task: Task[Polar], arrays: Sequence[Array]) -> list[Step]:
    return _plan(task, arrays, polar_work(task))


def polar_work(task: Task[Polar]) -> RowWork:
    op, result = task.op, task.outputs[0].dtype
    magnitude, phase, l1 = op.norm is not None, op.phase, op.norm == "l1"
    if op.fixed_point:
        lanes = [Lanes(dtypes.ITEMSIZE[x.dtype]) for x in task.operands]
        codes = CodesConstants(magnitude=magnitude, phase=phase, l1=l1, whole_turn=op.signed)
        return RowWork("codes", ports.kernel("codes", "codes int16", codes), lanes, slowness=3)
    turn = 360.0 if op.degrees else math.tau
    period = turn if op.signed else turn / 2
    end = dtypes.nearest(period, result)
    # A 16-bit result is rounded later, and must not reach the end then.
    least_wrapped = end - dtypes.spacing(end, result) / 2 if result in dtypes.SHORT_FLOATS else end
    constants = PolarConstants(
        magnitude=magnitude,
        phase=phase,
        l1=l1,
        turn=turn,
        period=period,
        least_wrapped=least_wrapped,
    )
    return _in_floats(task, "polar", constants)


def polar_adjoint(task: Task[PolarAdjoint], arrays: Sequence[Array]) -> list[Step]:
    op = task.op
    constants = SlopesConstants(
        magnitude=op.norm is not None,
        phase=op.phase,
        l1=op.norm == "l1",
        per_radian=math.degrees(1) if op.degrees else 1,
    )
    return _plan(task, arrays, _in_floats(task, "slopes", constants))


def _in_floats(task: Task[Any], kernel: str, constants: KernelConstants) -> RowWork:
    result = task.outputs[0].dtype
    lane = dtypes.working_float(result)
    name = f"{kernel} {lane}"
    conversions = [ports.conversion(x.dtype, lane) for x in task.inputs]
    conversions += [ports.conversion(lane, result)] * len(task.outputs)
    lanes = [Lanes(dtypes.ITEMSIZE[lane], convert) for convert in conversions]
    return RowWork(name, ports.kernel("polar", name, constants), lanes, slowness=2)
