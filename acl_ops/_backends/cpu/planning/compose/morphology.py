"""Plans dilation, erosion, opening and closing."""

from collections.abc import Sequence

from acl_ops._backends.cpu.planning.compose import focal
from acl_ops._backends.cpu.planning.reduce import pooling, stencils
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.planning.tiling.scratch import round_up
from acl_ops._backends.cpu.records.constants import CACHE_LINE
from acl_ops._core import layout
from acl_ops._core.footprints import SQUARE
from acl_ops._core.operand import Operand
from acl_ops._core.ops.filters import Morphology
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.task import Task


def basic(task: Task[Morphology], arrays: Sequence[Array]) -> list[Step]:
    return (pooling.square if task.op.footprint == SQUARE else stencils.diamond)(task, arrays)


def in_passes(task: Task[Morphology], arrays: Sequence[Array]) -> list[Step]:
    """Plan repeated passes.

    Between them the cells, and any mask, go back and forth in the job's temporary.
    """
    count, passes = len(task.inputs), task.op.passes(task.windows)
    order = layout.memory_order(arrays[count].strides)
    half = sum(round_up(x.nbytes, CACHE_LINE) for x in task.inputs)
    inputs, sources = task.inputs, arrays[:count]
    steps: list[Step] = []
    planned: dict[object, list[Step]] = {}
    for number, op in enumerate(passes):
        windows = op.windows(inputs)
        outputs = tuple(Operand(op.outputs(inputs, windows)[0].shape, x.dtype) for x in inputs)
        targets, kept = arrays[count:], arrays[:count]
        if number < len(passes) - 1:
            targets, kept = _within(len(arrays), number % 2 * half, outputs, order), ()
        else:
            op = op.but(holes=task.op.holes)
        if (key := (op, inputs, *sources, *targets)) not in planned:
            planned[key] = _pass(Task(op, inputs, outputs, windows), [*sources, *targets], kept)
        inputs, sources, steps = outputs, targets, steps + planned[key]
    return [steps[0]._replace(temporary_bytes=min(len(passes) - 1, 2) * half), *steps[1:]]


def _within(number: int, offset: int, operands: Sequence[Operand], order: list[int]) -> list[Array]:
    """Dense arrays for these operands, one after the other from `offset` on in array `number`."""
    arrays = []
    for x in operands:
        dense = layout.dense_strides(x.shape, x.itemsize, order)
        strides = layout.broadcast_strides(x.shape, dense, len(dense))
        arrays.append(Array(number, x.dtype, strides, native=True, offset=offset))
        offset += round_up(x.nbytes, CACHE_LINE)
    return arrays


def _pass(task: Task[Pool], arrays: Sequence[Array], kept: Sequence[Array]) -> list[Step]:
    if task.op.is_basic:
        own = [array._replace(number=number) for number, array in enumerate(arrays)]
        steps = pooling.pool(task, own)
        # The job's temporary holds the cells between passes, so no step may use it.
        if not any(step.temporary_bytes for step in steps):
            for step in steps:
                step.program.renumber([array.number for array in arrays])
            return [step._replace(gathered=set()) for step in steps]
    return focal.pool(task, arrays, kept if task.op.holes.keep else ())
