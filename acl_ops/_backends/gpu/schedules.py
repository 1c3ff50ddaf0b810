"""From a task and its operands' layouts to launches, staging what kernels cannot take as it is."""

from collections.abc import Sequence
from math import prod

from acl_ops._backends.gpu import elementwise, planes, pooling, stencils
from acl_ops._backends.gpu.launches import GROUP, Builder, Schedule
from acl_ops._backends.gpu.views import Layout, View
from acl_ops._core import dtypes, layout
from acl_ops._core.tasks import Elementwise, Floor, Logical, Morphology, Polar, Pool, Sobel, Task


def schedule(
    task: Task, layouts: Sequence[Layout], clobbers: bool = False, group: int = GROUP
) -> Schedule:
    """`layouts` are those of the inputs, then of the outputs, which are not empty.

    `clobbers` says that writing the outputs could change input that has yet to be read.
    """
    builder = Builder(len(layouts), group)
    given = [
        View(slot, shape, lying.strides, dtype, lying.misalignment)
        for slot, ((shape, dtype), lying) in enumerate(
            zip(task.inputs + task.outputs, layouts, strict=True)
        )
    ]
    count = len(task.inputs)
    axes = None if isinstance(task, Elementwise) else task.axes

    def takes(x: View, outputs: list[View]) -> bool:
        return axes is None or planes.frame(x, outputs, axes) is not None

    def is_odd(view: View) -> bool:
        return layouts[view.slot].byte_swapped or not view.is_aligned()

    def stage(view: View, like: View) -> View:
        order = planes.memory_order(like, axes or ())
        builder.copied_bytes += prod(view.shape) * view.itemsize
        return builder.dense(view.shape, view.dtype, order)

    inputs, outputs = given[:count], given[count:]
    for slot, x in enumerate(given[:count]):
        if is_odd(x) or not takes(x, [x]):
            inputs[slot] = stage(x, x)
            _transfer(builder, x, inputs[slot], layouts[slot].byte_swapped)
    if clobbers or any(map(is_odd, outputs)) or not takes(inputs[0], outputs):
        results = [stage(y, inputs[0] if axes else y) for y in outputs]
        _compute(builder, task, inputs, results)
        for result, y in zip(results, outputs, strict=True):
            _transfer(builder, result, y, layouts[y.slot].byte_swapped)
    else:
        _compute(builder, task, inputs, outputs)
    return builder.finish()


def dense_layouts(task: Task) -> list[Layout]:
    """The layouts of a task's operands in C order."""
    return [
        Layout(layout.dense_strides(shape, dtypes.ITEMSIZE[dtype], range(len(shape))))
        for shape, dtype in task.inputs + task.outputs
    ]


def _transfer(builder: Builder, source: View, target: View, swap: bool) -> None:
    # Complex numbers come here only to be tested for zero, so their parts may change places.
    if swap or not (source.is_aligned() and target.is_aligned()):
        source, target = source.as_bytes(swap), target.as_bytes()
    elementwise.copy(builder, source, target)


def _compute(builder: Builder, task: Task, inputs: list[View], outputs: list[View]) -> None:
    if isinstance(task, Floor):
        elementwise.floor(builder, inputs[0], outputs[0])
    elif isinstance(task, Logical):
        elementwise.logical(builder, task, inputs, outputs[0])
    elif isinstance(task, Polar):
        elementwise.polar(builder, task, inputs, outputs)
    elif isinstance(task, Morphology) and task.iterations == 0:
        elementwise.copy(builder, inputs[0], outputs[0])
    else:
        frame = planes.frame(inputs[0], outputs, task.axes)
        assert frame is not None, "staging leaves arrays that have a frame"
        if isinstance(task, Pool):
            pooling.pool(builder, task, frame)
        elif isinstance(task, Sobel):
            stencils.sobel(builder, task, frame)
        else:
            stencils.morphology(builder, task, frame)
