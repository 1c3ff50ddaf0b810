"""Plans the morphology and the Sobel that the tuned kernels cannot take."""

from collections.abc import Callable
from typing import Any, TypeAlias

from acl_ops._backends.gpu.codegen.programs import TAGS, Defines
from acl_ops._backends.gpu.launches import Builder
from acl_ops._backends.gpu.planning.arrays import cell_rule, kernel_args, volume_programs, volumes
from acl_ops._backends.gpu.planning.arrays.kernel_args import PlainParameters
from acl_ops._backends.gpu.planning.arrays.volume_programs import RUN, VolumeProgram
from acl_ops._backends.gpu.planning.arrays.volumes import VolumeOperands
from acl_ops._backends.gpu.planning.reduce import footprints
from acl_ops._backends.gpu.planning.reduce.accumulators import Accumulator
from acl_ops._backends.gpu.planning.stencils import in_sobel_order
from acl_ops._backends.gpu.views import View
from acl_ops._core import layout
from acl_ops._core.operand import Operand
from acl_ops._core.ops.filters import Morphology, Sobel
from acl_ops._core.task import Task

#: Adds the launches for a task, given its inputs and outputs.
Planner: TypeAlias = Callable[[Builder, Any, list[View], list[View]], None]


def morphology(
    plan: Planner, builder: Builder, task: Task[Morphology], inputs: list[View], outputs: list[View]
) -> None:
    """Add each pass of a morphology through `plan`, which may choose a tuned kernel for it."""
    op, x = task.op, inputs[0]
    passes = op.passes(task.windows)
    order = layout.memory_order(x.steps(len(x.shape)))
    ping_pong = [
        [builder.dense(x.shape, each.dtype, order) for each in inputs]
        for _ in range(min(len(passes) - 1, 2))
    ]
    sources = inputs
    for number, each in enumerate(passes):
        given = tuple(Operand(view.shape, view.dtype) for view in sources)
        windows = each.windows(given)
        shape = each.outputs(given[:1], windows)[0].shape
        is_last = number == len(passes) - 1
        targets = (
            outputs if is_last else [view._replace(shape=shape) for view in ping_pong[number % 2]]
        )
        results = tuple(Operand(shape, view.dtype) for view in targets)
        with builder.borrowing():
            plan(builder, Task(each, given, results, windows), sources, targets)
        sources = targets
    rule = cell_rule.rule_of(op, x.dtype, x.dtype)
    if rule.keeps_missing:
        accumulator = Accumulator(op.extremes[-1], x.dtype, x.dtype)
        footprints.keep_missing(
            builder, accumulator, volumes.operands_of(task, inputs, outputs), rule
        )


def sobel(builder: Builder, task: Task[Sobel], operands: VolumeOperands) -> None:
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    operands, rule = in_sobel_order(operands), cell_rule.rule_of(task.op.cell_rule, source, result)
    defines: Defines = {"X": TAGS[source], "Y": TAGS[result]}
    program = VolumeProgram(
        "sobel",
        ("stencils/sobel.h", "stencils/sobel_holes.cl"),
        defines,
        kernel_args.needs_wide(operands, rule),
    )
    args = kernel_args.args_of(operands, rule, program.wide, RUN)
    program = volume_programs.specialised(program, operands, args, unrolls=True)
    volume_programs.launch(builder, program, "holes", operands, PlainParameters(args))
