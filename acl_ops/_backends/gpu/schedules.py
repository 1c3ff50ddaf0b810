"""From a task and its operands' layouts to launches, staging what kernels cannot take as it is."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, TypeAlias

from acl_ops._backends.gpu import adjoints, elementwise, planes, pooling, stencils
from acl_ops._backends.gpu.launches import GROUP, Builder, Schedule
from acl_ops._backends.gpu.planes import Frame
from acl_ops._backends.gpu.views import View
from acl_ops._core.errors import BackendError
from acl_ops._core.layout import Layout
from acl_ops._core.op import Op
from acl_ops._core.ops.adjoints import (
    Adjoint,
    ChoiceAdjoint,
    PolarAdjoint,
    SobelAdjoint,
    SumAdjoint,
)
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.ops.pointwise import Floor, Logical, Polar
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.task import Task

#: Adds the launches for a task, given its inputs and outputs.
_Planner: TypeAlias = Callable[[Builder, Any, list[View], list[View]], None]


def _image_and_others(
    task: Task[Any], inputs: list[View], outputs: list[View]
) -> tuple[list[View], list[View]]:
    """The operands that windows lie on, and those that have an element for each window."""
    return (outputs, inputs) if isinstance(task.op, Adjoint) else (inputs, outputs)


def _framed(plan: Callable[[Builder, Task[Any], Frame], None]) -> _Planner:
    def planner(builder: Builder, task: Task[Any], inputs: list[View], outputs: list[View]) -> None:
        (image,), others = _image_and_others(task, inputs, outputs)
        frame = planes.frame(image, others, task.op.axes)
        assert frame is not None, "staging leaves arrays that have a frame"
        plan(builder, task, frame)

    return planner


def _morphology(
    builder: Builder, task: Task[Morphology], inputs: list[View], outputs: list[View]
) -> None:
    if task.op.iterations:
        _framed(stencils.morphology)(builder, task, inputs, outputs)
    else:
        elementwise.copy(builder, inputs[0], outputs[0])


_PLANNERS: dict[type[Op], _Planner] = {
    Floor: elementwise.floor,
    Logical: elementwise.logical,
    Polar: elementwise.polar,
    Pool: _framed(pooling.pool),
    Morphology: _morphology,
    Cross: _framed(stencils.cross),
    Sobel: _framed(stencils.sobel),
    ChoiceAdjoint: _framed(adjoints.choice),
    SumAdjoint: _framed(adjoints.total),
    SobelAdjoint: _framed(adjoints.sobel),
    PolarAdjoint: elementwise.polar_adjoint,
}


def refusal(task: Task[Any]) -> str | None:
    if type(task.op) in _PLANNERS and task.op.is_basic and len(task.windows) != 1:
        return None
    return f"there are no GPU kernels for {type(task.op).__name__}; use backend='array_api'"


def schedule(
    task: Task[Any], layouts: Sequence[Layout], clobbers: bool = False, group: int = GROUP
) -> Schedule:
    """`layouts` are those of the inputs, then of the outputs, which are not empty.

    `clobbers` says that writing the outputs could change input that has yet to be read.
    """
    if refused := refusal(task):
        raise BackendError(refused)
    builder = Builder(len(layouts), group)
    given = [
        View(slot, shape, lying.strides, dtype, lying.misalignment)
        for slot, ((shape, dtype), lying) in enumerate(zip(task.operands, layouts, strict=True))
    ]
    count, axes, plan = len(task.inputs), task.op.axes, _PLANNERS[type(task.op)]

    def takes(x: View, outputs: list[View]) -> bool:
        return not axes or planes.frame(x, outputs, axes) is not None

    def is_odd(view: View) -> bool:
        return layouts[view.slot].byte_swapped or not view.is_aligned()

    def stage(view: View, like: View) -> View:
        order = planes.memory_order(like, axes)
        builder.copied_bytes += prod(view.shape) * view.itemsize
        return builder.dense(view.shape, view.dtype, order)

    images, others = _image_and_others(task, given[:count], given[count:])
    staged = {x.slot: stage(x, x) for x in images if is_odd(x) or not takes(x, [x])}
    image = staged.get(images[0].slot, images[0])
    if clobbers or any(map(is_odd, others)) or not takes(image, others):
        staged |= {y.slot: stage(y, image if axes else y) for y in others}
    used = [staged.get(view.slot, view) for view in given]
    for slot in range(count):
        if slot in staged:
            _transfer(builder, given[slot], used[slot], layouts[slot].byte_swapped)
    plan(builder, task, used[:count], used[count:])
    for slot in range(count, len(given)):
        if slot in staged:
            _transfer(builder, used[slot], given[slot], layouts[slot].byte_swapped)
    return builder.finish()


def _transfer(builder: Builder, source: View, target: View, swap: bool) -> None:
    # Complex numbers come here only to be tested for zero, so their parts may change places.
    if swap or not (source.is_aligned() and target.is_aligned()):
        source, target = source.as_bytes(swap), target.as_bytes()
    elementwise.copy(builder, source, target)
