"""Launches of Sobel, the one Correlate with several filters and kernels of its own."""

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning import tiles
from acl_ops._backends.gpu.planning.arrays import cell_rule, kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import MaskedVolume, VolumeOperands
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.task import Task


def plan(builder: Builder, task: Task[Correlate], operands: VolumeOperands) -> None:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    rule = cell_rule.rule_of(op.cell_rule, source, result)
    defines: Defines = {"X": TAGS[source], "Y": TAGS[result]}
    wide = kernel_args.needs_wide(operands, rule)
    if op.has_missing_cells or op.wraps:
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
