"""The path of a call: find the adapter, validate, run, pack the results."""

from time import perf_counter
from typing import Any

import numpy as np

from acl_ops._core.report import Report
from acl_ops._core.tasks import Task
from acl_ops._runtime import adapters, profiling, shortcuts
from acl_ops._runtime.adapters.base import Adapter
from acl_ops._runtime.operators import Operator, task_for

BACKENDS = ("cpu", "opencl", "cuda", "array_api")

_PYTHON_SCALARS = (bool, int, float, complex)


def call(
    operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any, backend: Any
) -> Any:
    """Run a public operator on the arguments as its caller gave them."""
    plain = out is None and backend is None
    if plain and (result := shortcuts.repeat(operator, inputs, options)) is not None:
        return result
    started = perf_counter()
    check_backend(backend)
    adapter, arrays = accept(operator, inputs)
    operands = tuple(map(adapter.describe, arrays))
    task, repeatable = task_for(operator, operands, options, out_dtype(adapter, out))
    result = execute(operator, task, adapter, arrays, out, backend, started)
    if plain and repeatable:
        shortcuts.remember(operator, inputs, options, task)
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
    arrays = adapter.accept(tuple(others))
    if len(arrays) == len(inputs):
        return adapter, arrays

    like = arrays[0] if arrays else next((x for x in inputs if isinstance(x, np.generic)), None)
    partner = None if like is None else adapter.describe(like).dtype

    def as_array(x: Any) -> Any:
        if not _is_scalar(x):
            return like
        weak = operator.scalar if type(x) in _PYTHON_SCALARS else None
        return adapter.constant(weak(x, partner) if weak else np.asarray(x), like)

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
    if len(task.outputs) == 1:
        outs = (out,)
    elif isinstance(out, tuple | list) and len(out) == 2:
        outs = tuple(out)
    else:
        raise TypeError(
            f"out must be a pair of arrays ({', '.join(operator.pair._fields)}), "
            f"got {type(out).__name__}"
        )
    for array, wanted in zip(outs, task.outputs, strict=True):
        adapter.check_out_type(array)
        shape, dtype = adapter.describe(array)
        if dtype != wanted.dtype:
            raise TypeError(f"out must have dtype {wanted.dtype}, got {dtype}")
        if shape != wanted.shape:
            raise ValueError(f"out must have shape {wanted.shape}, got {shape}")
    adapter.check_writable(outs, arrays)
    return outs


def _is_scalar(x: Any) -> bool:
    return type(x) in _PYTHON_SCALARS or isinstance(x, np.generic)
