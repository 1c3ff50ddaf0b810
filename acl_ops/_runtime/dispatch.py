"""The path of a call: find the adapter, validate, run, pack the results."""

from sys import modules
from time import perf_counter
from typing import Any

import numpy as np
from numpy import ndarray

from acl_ops._core.report import Report
from acl_ops._core.tasks import Task
from acl_ops._runtime import adapters, device_shortcuts, profiling, shortcuts
from acl_ops._runtime.adapters import labelled
from acl_ops._runtime.adapters.base import Adapter
from acl_ops._runtime.operators import Operator, task_for

BACKENDS = ("cpu", "opencl", "cuda", "array_api")

_PYTHON_SCALARS = (bool, int, float, complex)


def call(
    operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    """Run a public operator on the arguments as its caller gave them."""
    kind = type(inputs[0])
    if kind is ndarray and backend is None:
        result = shortcuts.repeat(operator, inputs, options, out)
        if result is not None:
            return result
    if is_compiling():
        from acl_ops._runtime import compiling

        return compiling.call(operator, inputs, options, out, backend)
    lender = adapters.for_type(kind)
    if backend is None and (views := lender.lend(inputs)):
        # The element-wise functions have their own shortcut, and no options.
        if out is None:
            return lender.adopt(
                call(operator, views, options, None, None) if options else operator.function(*views)
            )
        is_pair = isinstance(out, tuple) and len(out) == 2
        outs = out if is_pair else (out,)
        if targets := lender.lend_for_writing(outs):
            if options:
                call(operator, views, options, targets if is_pair else targets[0], None)
            else:
                operator.function(*views, targets if is_pair else targets[0])
            lender.note_written(outs)
            return operator.pair(*outs) if is_pair else out
    if out is None and backend is None:
        result = device_shortcuts.repeat(operator, inputs, options)
        if result is not None:
            return result
    return _call_in_full(operator, inputs, options, out, backend)


def is_compiling() -> bool:
    """Whether `torch.compile` is reading this code, rather than running it."""
    compiler: Any = modules.get("torch.compiler")
    return hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()


def _call_in_full(
    operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    started = perf_counter()
    check_backend(backend)
    adapter, arrays = accept(operator, inputs)
    if adapter is labelled.ADAPTER:
        task = labelled.unchecked_task(operator.name, arrays)
        return execute(operator, task, adapter, arrays, out, backend, started)
    operands = tuple(map(adapter.describe, arrays))
    task, repeatable = task_for(operator, operands, options, out_dtype(adapter, out))
    result = execute(operator, task, adapter, arrays, out, backend, started)
    if backend is None and repeatable:
        shortcuts.remember(operator, inputs, options, out, task)
        if out is None:
            device_shortcuts.remember(operator, adapter, inputs, options, task)
    return result


def execute(
    operator: Operator,
    task: Task,
    adapter: Adapter,
    arrays: tuple[Any, ...],
    out: Any,
    backend: str | None,
    started: float,
) -> Any:
    """Run a validated task on arrays that `accept` returned."""
    task = adapter.adjust(task)
    outs = checked_outs(operator, task, adapter, arrays, out)
    if profiling.is_on():
        report = Report()
        report.configure_seconds = perf_counter() - started
        results = adapter.run(task, arrays, outs, backend, report)
        profiling.record(operator.name, task, report, perf_counter() - started)
    else:
        results = adapter.run(task, arrays, outs, backend, None)
    return results[0] if len(results) == 1 else operator.pair(*results)


def check_backend(backend: Any) -> None:
    if backend is not None and not (isinstance(backend, str) and backend in BACKENDS):
        error = ValueError if isinstance(backend, str) else TypeError
        raise error(f"backend must be None or one of {BACKENDS}, got {backend!r}")


def accept(operator: Operator, inputs: tuple[Any, ...]) -> tuple[Adapter, tuple[Any, ...]]:
    """Find the inputs' adapter, and have it make arrays of them all, scalars included."""
    others = [x for x in inputs if not _is_scalar(x)]
    adapter = adapters.select(others)
    if adapter is labelled.ADAPTER:
        labelled.check_operator(operator.name, inputs)
    arrays = adapter.accept(tuple(others))
    if len(arrays) == len(inputs):
        return adapter, arrays

    like = arrays[0] if arrays else next((x for x in inputs if isinstance(x, np.generic)), None)
    partner = None if like is None else adapter.describe(like).dtype

    def as_array(x: Any) -> Any:
        if not _is_scalar(x):
            return like
        value = operator.scalar(x, partner) if operator.scalar else np.asarray(x)
        array = adapter.constant(value, like)
        stands_in = partner == "bfloat16" and value.dtype == np.float32
        return adapter.cast(array, like) if stands_in and type(x) in _PYTHON_SCALARS else array

    return adapter, tuple(map(as_array, inputs))


def out_dtype(adapter: Adapter, out: Any) -> str | None:
    if out is None or isinstance(out, tuple | list):
        return None
    adapter.check_out_type(out)
    return adapter.describe(out).dtype


def checked_outs(
    operator: Operator, task: Task, adapter: Adapter, arrays: tuple[Any, ...], out: Any
) -> tuple[Any, ...] | None:
    if out is None:
        return None
    if len(task.outputs) < 2:
        outs = (out,)
    elif isinstance(out, tuple | list) and len(out) == 2:
        outs = tuple(out)
    else:
        raise TypeError(
            f"out must be a pair of arrays ({', '.join(operator.pair._fields)}), "
            f"got {type(out).__name__}"
        )
    for array in outs:
        adapter.check_out_type(array)
    # A labelled array's task has no outputs to compare with.
    for array, wanted in zip(outs, task.outputs, strict=False):
        shape, dtype = adapter.describe(array)
        if dtype != wanted.dtype:
            raise TypeError(f"out must have dtype {wanted.dtype}, got {dtype}")
        if shape != wanted.shape:
            raise ValueError(f"out must have shape {wanted.shape}, got {shape}")
    adapter.check_writable(outs, arrays)
    return outs


def _is_scalar(x: Any) -> bool:
    return type(x) in _PYTHON_SCALARS or isinstance(x, np.generic)
