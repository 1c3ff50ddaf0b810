"""The private parts of acl_ops that show, or force, which path a call takes."""

import inspect

from acl_ops._backends import cpu
from acl_ops._backends.gpu import launches
from acl_ops._core import layout
from acl_ops._core.operand import Operand
from acl_ops._core.task import task_of
from acl_ops._runtime import cache
from acl_ops._runtime.operators import BY_KEY, Request

forget_prepared_calls = cache.clear


def task_for(function, *inputs, **options):
    """The task of a call on NumPy arrays."""
    bound = inspect.signature(function).bind(*inputs, **options)
    bound.apply_defaults()
    values = [value for name, value in bound.arguments.items() if name not in ("out", "backend")]
    operands = tuple(Operand(x.shape, x.dtype.name) for x in inputs)
    op = BY_KEY[function.__name__].build(Request(operands), *values[len(inputs) :])
    return task_of(op, operands)


def cpu_tiles(function, *inputs, **options):
    """How many tiles the CPU kernels cut this call into."""
    task = task_for(function, *inputs, **options)
    return cpu.prepare(task, layout.with_results(task, [*map(layout.layout_of, inputs)])).tiles


def stream_every_result(monkeypatch):
    monkeypatch.setattr("acl_ops._backends.cpu.planning.elementwise._STREAMED_BYTES", 0)
    forget_prepared_calls()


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
