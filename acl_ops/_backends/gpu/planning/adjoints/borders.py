"""Launches of BorderAdjoint: see kernels/adjoints/fold.cl."""

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import kernel_args, volume_programs
from acl_ops._backends.gpu.planning.arrays.cell_rule import BORDERS, CellRule
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._core.pipeline.adjoints import BorderAdjoint
from acl_ops._core.task import Task


def fold(builder: Builder, task: Task[BorderAdjoint], operands: VolumeOperands) -> None:
    rule, backward = CellRule(BORDERS.index(task.op.border.mode)), operands.backward()
    wide = kernel_args.needs_wide(operands, rule)
    lengths = [window.length for window in operands.windows]
    args = kernel_args.args_of(backward, rule, wide, RUN, lengths)
    defines: Defines = {"X": TAGS[task.inputs[0].dtype], "Y": "X"}
    program = VolumeProgram("border", ("adjoints/fold.cl",), defines, wide)
    program = program.knowing(volume_programs.layout_fields(operands))
    volume_programs.launch(builder, program, "fold", backward, PlainParameters(args))
