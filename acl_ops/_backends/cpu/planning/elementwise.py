"""Plans floor, the logical functions, and magnitude and phase."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acl_ops._backends.cpu.drivers.mapping import PREFETCHED_BYTES, MapProgram
from acl_ops._backends.cpu.planning import placement, ports
from acl_ops._backends.cpu.planning.placement import Array, Box, Placement, Scratch, Step, Struct
from acl_ops._core import dtypes
from acl_ops._core.tasks import Elementwise, Floor, Logical, Polar

_STAGED_TILE_BYTES = 8192
_DIRECT_TILE_BYTES = 1 << 16
#: A result this large would stay in no cache, so its stores go past them.
_STREAMED_BYTES = 32 << 20
#: Rows of fewer elements are joined, as a kernel call for each would cost more than copying.
_SHORT_ROW = 64
_NO_ADVANCE = {"paces": (0, 0), "row_stride": 0, "row_offset": 0, "column_stride": 0}


class _Work(NamedTuple):
    name: str
    kernel: Struct
    #: For each array, the size of its lanes and the conversion to or from them.
    lanes: list[tuple[int, Struct]]
    slowness: int = 1
    can_stream: bool = False


def is_streamed(result_bytes: int) -> bool:
    return result_bytes >= _STREAMED_BYTES


def plan(task: Elementwise, arrays: Sequence[Array]) -> Step:
    if isinstance(task, Floor):
        work = _floor(task)
    else:
        work = _logical(task) if isinstance(task, Logical) else _polar(task)
    place = _place(task.outputs[0].shape, arrays)
    all_ports = [ports.port(place, i, *lane) for i, lane in enumerate(work.lanes)]
    whole = place.whole
    flat = whole.columns * whole.channels < _SHORT_ROW and whole.rows > 1
    staged = flat or not all(map(ports.is_direct, all_ports))
    result, result_bytes = all_ports[-1], task.outputs[0].nbytes
    gapless = place.rows.strides[-1] == whole.columns * place.columns.strides[-1]
    unstaged = ports.is_direct(result) and (gapless or not flat)
    result["streamed"] = work.can_stream and unstaged and is_streamed(result_bytes)
    widest = max(max(port["lane_size"], port["itemsize"]) for port in all_ports)
    budget = _STAGED_TILE_BYTES if staged else _DIRECT_TILE_BYTES
    step = _tile(place, budget // work.lanes[0][0])

    scratch = Scratch()
    size = math.prod(step) * widest if staged else 0
    buffers, spare = [scratch.take(size) for _ in arrays], scratch.take(size)
    cost = task.outputs[0].size * sum(a.itemsize for a in arrays) * work.slowness
    program = MapProgram(
        kernel=work.kernel,
        sources=len(task.inputs),
        first_target=isinstance(task, Polar) and task.norm is None,
        flat=flat,
        prefetched=result_bytes >= PREFETCHED_BYTES,
        buffers=buffers,
        spare=spare,
        rows_first=False,
        **place.tiling(all_ports, step, scratch, cost, _NO_ADVANCE),
    )
    return place.step(program, work.name + " streamed" * result["streamed"], all_ports)


def _place(shape: Sequence[int], arrays: Sequence[Array]) -> Placement:
    axes = placement.merged(placement.axis_of(shape, arrays, axis) for axis in range(len(shape)))
    unit = placement.unit_axis(arrays)
    channels = axes.pop(0) if len(axes) > 1 and axes[0].length <= 8 else unit
    columns, rows, planes, *outer = axes + [unit] * (3 - len(axes))
    return Placement(arrays, outer, planes, rows, columns, channels)


def _tile(place: Placement, elements: int) -> Box:
    whole = place.whole
    pixels = elements // whole.channels
    strides = zip(place.rows.strides, place.columns.strides, strict=True)
    # An array that lies the other way round is best read in squares.
    transposed = whole.rows > 1 and any(0 < abs(row) < abs(column) for row, column in strides)
    columns = min(whole.columns, 64 if transposed else pixels // 64 * 64 or pixels)
    rows = max(1, min(whole.rows, pixels // columns))
    return Box(max(1, min(whole.planes, pixels // (rows * columns))), rows, columns, whole.channels)


def _simple(name: str, lanes: list[tuple[int, Struct]]) -> _Work:
    kernel = ports.kernel("elementwise", name, source_step=lanes[0][0])
    # A vector of floats narrows to less than a vector of float16, which cannot be streamed.
    return _Work(name, kernel, lanes, can_stream=name != "floor float16")


def _floor(task: Floor) -> _Work:
    dtype = task.inputs[0].dtype
    plain = dtypes.ITEMSIZE[dtype], ports.ABSENT
    if dtype == "bool":
        return _simple("copy", [(1, ports.conversion("bool", "uint8")), plain])
    return _simple(f"floor {dtype}" if dtype in dtypes.FLOATS else "copy", [plain, plain])


def _logical(task: Logical) -> _Work:
    first, last = task.inputs[0].dtype, task.inputs[-1].dtype
    size = dtypes.ITEMSIZE[first]
    if task.op != "not" and first == last and 1 < size <= 8:
        constants = _truth_bits(first), task.op == "and"
        kernel = ports.kernel("convert", f"joint_truth {size}", integers=constants)
        return _Work(f"{task.op} {first}", kernel, [(n, ports.ABSENT) for n in (size, size, 1)])
    return _simple(task.op, [(1, _truth(x.dtype)) for x in task.inputs + task.outputs])


def _truth(dtype: str) -> Struct:
    if (size := dtypes.ITEMSIZE[dtype]) == 1:
        return ports.ABSENT
    return ports.kernel("convert", f"truth {size}", integers=[_truth_bits(dtype)])


def _truth_bits(dtype: str) -> int:
    """Every bit but the signs of floats, since -0.0 is false."""
    if dtype in dtypes.COMPLEX:
        return 0x7FFFFFFF7FFFFFFF
    return (1 << 8 * dtypes.ITEMSIZE[dtype] - 1) - 1 if dtype in dtypes.FLOATS else -1


def _polar(task: Polar) -> _Work:
    result, l1 = task.outputs[0].dtype, task.norm == "l1"
    if task.fixed_point:
        lanes = [(dtypes.ITEMSIZE[x.dtype], ports.ABSENT) for x in task.inputs + task.outputs]
        return _Work("codes", ports.kernel("codes", "int16", integers=[l1, task.signed]), lanes, 3)
    lane = "float64" if result == "float64" else "float32"
    turn = 360.0 if task.degrees else math.tau
    period = turn if task.signed else turn / 2
    end = np.dtype(result).type(period)
    # A float16 result is rounded later, and must not reach the end then.
    least_wrapped = float(end) - (result != lane) * float(np.spacing(end)) / 2
    kernel = ports.kernel("polar", lane, integers=[l1], reals=(turn, period, least_wrapped))
    conversions = [ports.conversion(x.dtype, lane) for x in task.inputs]
    conversions += [ports.conversion(lane, result)] * len(task.outputs)
    return _Work(f"polar {lane}", kernel, [(dtypes.ITEMSIZE[lane], c) for c in conversions], 2)
