"""Divides a Resample into passes (see kernels/weighted/tables.h), and launches a Gather."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.weighted import passes, strips
from acl_ops._backends.gpu.planning.weighted.passes import BLOCK, RUN_BYTES, Pass, Terms
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.resample import Gather, Resample, Spaced
from acl_ops._core.spacing import Table
from acl_ops._core.task import Task

#: The results of a thread. Their loads do not wait for each other, and eight keep the memory busy.
_RUN = 8
#: The run along the fastest axis where that grows, which is stored as one pack of float32.
_RUN_IN_ROW = 4
#: The threads whose loads the device joins, if they are of neighbouring cells.
_WARP = 32
#: Tables have few taps, and some of any table's weights are zero.
_DEFINES: Defines = {"COMPENSATES": False, "HAS_ZERO_COLUMNS": True}


def passes_of(
    task: Task[Resample],
    numbers: tuple[int, ...],
    operands: VolumeOperands,
    terms: Terms,
    group: int,
) -> Iterator[Pass]:
    """`numbers` are the positions of the volume's axes among the task's, or -1."""
    tables = _tables_of(task, numbers)
    lengths = {k: task.windows[numbers[k]].length for k in tables}
    if [*tables] == [1, 2] and all(table.weights.shape[1] <= BLOCK for table in tables.values()):
        columns = tables[2]
        strip = strips.strip_for(
            operands, len(columns.first), lambda width: _span_of(columns, width), group
        )
        if strip:
            run = _run_for(tables[1], _RUN, terms)
            windows = {k: _window_of(table, lengths[k]) for k, table in tables.items()}
            arrays = *_arrays_of(tables[1], run), *_arrays_of(columns, run)
            yield Pass("tables", windows, 1, run, arrays, _DEFINES, strip)
            return
    # The array between the axes is smallest if the one that shrinks most comes first.
    for k in sorted(tables, key=lambda k: len(tables[k].first) / lengths[k]):
        for table, window in _in_blocks(tables[k], lengths[k], operands.is_fastest(k)):
            in_row = _RUN_IN_ROW if window.outputs >= window.length else 1
            run = _run_for(table, in_row if operands.is_fastest(k) else _RUN, terms)
            yield Pass("tables", {k: window}, k, run, _arrays_of(table, run), _DEFINES)


def gather(builder: Builder, task: Task[Gather], operands: VolumeOperands) -> None:
    if len(task.op.axes) == 1 and operands.channels:
        operands = operands.reordered(passes.with_run_in_middle(2))
    tables, rule = _tables_of(task, operands.numbers), CellRule()
    wide = kernel_args.needs_wide(operands, rule)
    cells = (tables[k].first if k in tables else np.zeros(1, np.int64) for k in (1, 2))
    starts = [passes.table_start(builder, first, "", wide) for first in cells]
    # Bits are copied, so that float64 needs no doubles.
    defines: Defines = {"X": TAGS[f"uint{8 * task.inputs[0].itemsize}"], "Y": "X", "RUN": _RUN}
    defines["IS_BOOL"] = int(task.inputs[0].dtype == "bool")
    program = VolumeProgram("tables", ("weighted/gather.cl",), defines, wide)
    program = program.knowing(volume_programs.layout_fields(operands))
    parameters = PlainParameters(kernel_args.args_of(operands, rule, wide, _RUN))
    volume_programs.launch(builder, program, "gather", operands, parameters, more_inputs=starts)


def _tables_of(task: Task[Any], numbers: tuple[int, ...]) -> dict[int, Table]:
    """The tables by the number of the volume's axis."""
    op: Spaced = task.op
    used = ((k, number) for k, number in enumerate(numbers) if number >= 0)
    return {k: op.spacings[n].table(task.windows[n].length) for k, n in used}


def _run_for(table: Table, longest: int, terms: Terms) -> int:
    """A power of two, which is short if there are few results or their sums are large."""
    covering: int = 1 << (len(table.first) - 1).bit_length()
    return min(longest, RUN_BYTES // terms.itemsize, covering)


def _window_of(table: Table, length: int, step: int = 1) -> Window:
    outputs, taps = table.weights.shape
    return Window(length, outputs, taps, dilation=step)


def _arrays_of(table: Table, run: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """A table as kernels read it."""
    outputs, taps = table.weights.shape
    first = np.full(outputs + -outputs % run, table.first[-1])
    weights = np.zeros((taps, len(first)))
    first[:outputs], weights[:, :outputs] = table.first, table.weights.T
    return first, weights


def _span_of(table: Table, width: int) -> int:
    """The most cells that a strip of this width reads."""
    outputs, taps = table.weights.shape
    starts = np.arange(0, outputs, width)
    ends = np.minimum(starts + width, outputs) - 1
    return int((table.first[ends] - table.first[starts]).max() + taps)


def _in_blocks(table: Table, length: int, interleaves: bool) -> Iterator[tuple[Table, Window]]:
    """Tables of at most `BLOCK` taps that do the work of one, if they are applied in turn.

    The first gives each result of a wide table several partial sums, which the others add up. That
    bounds the error, and finds work for many threads among few results. If it `interleaves` them,
    neighbouring partial sums take neighbouring cells.
    """
    outputs, taps = table.weights.shape
    if taps <= BLOCK:
        yield table, _window_of(table, length)
        return
    fewest = -(-taps // BLOCK)
    step = min(fewest, _WARP) if interleaves else 1
    blocks = -(-fewest // step)
    each, parts = -(-taps // (blocks * step)), blocks * step
    weights = np.pad(table.weights, [(0, 0), (0, parts * each - taps)])
    weights = weights.reshape(outputs, blocks, each, step).swapaxes(2, 3).reshape(-1, each)
    offsets = np.arange(blocks)[:, None] * each * step + np.arange(step)
    partial = Table((table.first[:, None] + offsets.ravel()).ravel(), weights)
    yield partial, _window_of(partial, length, step)
    adding = Table(np.arange(outputs) * parts, np.ones((outputs, parts)))
    yield from _in_blocks(adding, outputs * parts, interleaves)
