"""Launches of Correlate: Sobel's own kernels, and a plain one for any other weights."""

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines, literal
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import cell_rule, kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import MaskedVolume, VolumeOperands, along_axes
from acl_ops._core import dtypes
from acl_ops._core.pipeline.correlate import Correlate, Filter
from acl_ops._core.task import Task


def plan(builder: Builder, task: Task[Correlate], operands: VolumeOperands) -> None:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    rule = cell_rule.rule_of(op.cell_rule, source, result)
    defines: Defines = {"X": TAGS[source], "Y": TAGS[result]}
    wide = kernel_args.needs_wide(operands, rule)
    if not op.is_sobel:
        for factors, y in zip(op.filters, operands.outputs, strict=True):
            own = _nested(operands._replace(y=MaskedVolume(y), extra_results=()), factors)
            tables = _weight_tables(own, factors, result)
            program = VolumeProgram("weighted", ("stencils/correlate.cl",), defines | tables, wide)
            parameters = PlainParameters(kernel_args.args_of(own, rule, wide))
            volume_programs.launch(builder, program, "sum", own, parameters)
    elif op.has_missing_cells or op.wraps:
        files, operands = ("stencils/sobel.h", "stencils/sobel_holes.cl"), in_sobel_order(operands)
        args = kernel_args.args_of(operands, rule, wide, RUN)
        program = VolumeProgram("sobel", files, defines, wide)
        program = volume_programs.specialised(program, operands, args, unrolls=True)
        volume_programs.launch(builder, program, "holes", operands, PlainParameters(args))
    else:
        files = "stencils/sobel.h", "stencils/sobel.cl"
        tiles.launch(builder, "sobel", files, defines, in_sobel_order(operands), rule)


def in_sobel_order(operands: VolumeOperands) -> VolumeOperands:
    """Sobel's operands in its kernels' order: the differences along the last axis come first."""
    if operands.axes[2].number == 1:
        return operands
    along_rows, down_columns = operands.outputs
    return operands._replace(y=MaskedVolume(down_columns), extra_results=(along_rows,))


def _nested(operands: VolumeOperands, factors: Filter) -> VolumeOperands:
    """The operands with the axes of a filter's first factor last, which the kernel sums first."""
    turns = {
        number: turn
        for turn, weights in enumerate(factors)
        for number, side in enumerate(weights.shape)
        if side > 1
    }
    return operands.reordered(sorted(range(3), key=lambda k: -turns.get(operands.numbers[k], 0)))


def _weight_tables(operands: VolumeOperands, factors: Filter, result: str) -> Defines:
    """The macros of the weights by which the kernel's loop along each axis multiplies its terms.

    A factor belongs to the loop along the last of its axes.
    """
    tables: list[NDArray[np.float64]] = [np.ones((1, 1, 1))] * 3
    for weights in factors:
        cells = along_axes(weights.cells, operands.numbers)
        loop = max((k for k in range(3) if cells.shape[k] > 1), default=0)
        tables[loop] = tables[loop] * cells
    defines: Defines = {}
    for loop, table in enumerate(tables):
        if result in dtypes.FLOATS:
            numbers = [literal(weight, dtypes.working_float(result)) for weight in table.flat]
        else:
            numbers = [str(int(weight)) for weight in table.flat]
        defines[f"WEIGHTS_{loop}"] = ", ".join(numbers)
        defines[f"SIDES_{loop}"] = ", ".join(map(str, table.shape))
    return defines
