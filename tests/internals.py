"""The private parts of acl_ops that show, or force, which path a call takes."""

import inspect

from acl_ops._backends import cpu
from acl_ops._backends.gpu import launches
from acl_ops._core import layout
from acl_ops._core.gradients import gradient_of
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.lowering import Composite, lower
from acl_ops._core.task import task_of, unchecked_task
from acl_ops._runtime import cache
from acl_ops._runtime.kind import Policy
from acl_ops._runtime.operators import BY_KEY, Request
from acl_ops._runtime.selection import select

forget_prepared_calls = cache.clear


def task_for(function, *inputs, **options):
    """The task of a call on NumPy arrays."""
    bound = inspect.signature(function).bind(*inputs, **options)
    bound.apply_defaults()
    values = [value for name, value in bound.arguments.items() if name not in ("out", "backend")]
    operands = tuple(Operand(x.shape, x.dtype.name) for x in inputs)
    op = BY_KEY[function.__name__].build(Request(operands), *values[len(inputs) :])
    return task_of(op, operands)


def gradient_tasks(function, *inputs, **options):
    """The forward and the backward task of a call that is one primitive, or else none."""
    task = task_for(function, *inputs, **options)
    if isinstance(task.op, Composite):
        task, *others = (stage.task for stage in lower(task).stages)
        if others:
            return ()
    if (backprop := gradient_of(task.op)) is None:
        return ()
    forward = unchecked_task(backprop.forward, task.inputs)
    order = tuple(layout.result_order(task, [x.strides for x in inputs]))
    return forward, backprop.backward_task(forward, order)


def gradients(target, function, inputs, slopes, **options):
    """What a library's backward pass would get from the target, or None if it has no kernel."""
    if not (tasks := gradient_tasks(function, *inputs, **options)):
        return None
    (forward, backward), policy = tasks, Policy(target.backend)
    arrays = tuple(map(target.to_array, inputs))
    kind = select(arrays)
    indices = kind.run(forward, arrays, None, policy)[len(slopes) :]
    given = (*map(target.to_array, slopes), *indices, *arrays)[: len(backward.inputs)]
    return [*map(target.to_numpy, kind.run(backward, given, None, policy))]


def cpu_tiles(function, *inputs, **options):
    """How many tiles the CPU kernels cut this call into."""
    task = task_for(function, *inputs, **options)
    return cpu.prepare(task, layout.with_results(task, [*map(layout.layout_of, inputs)])).tiles


def stream_every_result(monkeypatch):
    monkeypatch.setattr("acl_ops._backends.cpu.planning.pointwise.elementwise._STREAMED_BYTES", 0)
    forget_prepared_calls()


def share_every_job(monkeypatch):
    """Each tile may then go to another thread, however little work it is."""
    from acl_ops._backends.cpu.planning.tiling.placement import Placement

    tiling = Placement.tiling
    monkeypatch.setattr(Placement, "tiling", lambda *a, **k: tiling(*a, **k) | {"cost": 1 << 30})
    cpu.isa.use(cpu.isa.current)


def force_64_bit_indices(monkeypatch):
    """Returns a list that receives, for each GPU launch planned, whether it has them."""
    wide, finish = [], launches.Builder.finish

    def recording(builder):
        schedule = finish(builder)
        wide.extend(launch.program.wide for launch in schedule.launches)
        return schedule

    monkeypatch.setattr(launches, "LARGEST_NARROW_INDEX", 0)
    monkeypatch.setattr(launches.Builder, "finish", recording)
    return wide
