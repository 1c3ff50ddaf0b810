"""Calls that are validated once and run many times."""

from collections.abc import Callable
from time import perf_counter
from typing import Any, NoReturn

import numpy as np

from acl_ops._core import dtypes
from acl_ops._core.spec import Spec
from acl_ops._core.tasks import Task
from acl_ops._runtime import adapters, dispatch, shortcuts
from acl_ops._runtime.adapters import labelled
from acl_ops._runtime.operators import BY_NAME, Operator, task_for


class Plan:
    """An operator with its options, validated for inputs of certain shapes and dtypes.

    Make one with `plan`. It is immutable, thread-safe and picklable.

    Attributes
    ----------
    outputs : tuple of Spec
        The shape and dtype of each result.
    backend : str
        The back end that runs it on the kind of array that it was planned for.
    """

    __module__ = "acl_ops"
    __slots__ = ("_forced", "_operator", "_task", "backend", "outputs")

    _operator: Operator
    _task: Task
    _forced: str | None
    backend: str
    outputs: tuple[Spec, ...]

    def __init__(self) -> None:
        raise TypeError("make a Plan with acl_ops.plan(function, *inputs, **options)")

    def __call__(self, *inputs: Any, out: Any = None) -> Any:
        """Run on any arrays of the planned shapes and dtypes."""
        if dispatch.is_compiling():
            from acl_ops._runtime import compiling

            return compiling.run_plan(self._operator, self._task, self._forced, inputs, out)
        if self._forced or not self._task.outputs or not 0 < len(inputs) < 3:
            return run_planned(self._operator, self._task, self._forced, inputs, out)
        if type(inputs[0]) is not np.ndarray and out is None:
            lender = adapters.for_type(type(inputs[0]))
            if views := lender.lend(inputs):
                return lender.adopt(self._run_remembering(views, None))
        return self._run_remembering(inputs, out)

    def _run_remembering(self, inputs: tuple[Any, ...], out: Any) -> Any:
        # The plan itself stands for its options.
        result = shortcuts.repeat(self._operator, inputs, (self,), out)
        if result is None:
            result = run_planned(self._operator, self._task, None, inputs, out)
            shortcuts.remember(self._operator, inputs, (self,), out, self._task)
        return result

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"a Plan is immutable; make another to change {name!r}")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, ...]:
        return _assemble, ({name: getattr(self, name) for name in self.__slots__},)

    def __repr__(self) -> str:
        return f"<Plan {self._operator.name} on {self.backend}: {self.outputs}>"


def run_planned(
    operator: Operator, task: Task, forced: str | None, inputs: tuple[Any, ...], out: Any
) -> Any:
    started = perf_counter()
    if len(inputs) != len(task.inputs):
        raise TypeError(f"this plan takes {len(task.inputs)} input(s), got {len(inputs)}")
    adapter, arrays = dispatch.accept(operator, inputs)
    for number, (array, planned) in enumerate(zip(arrays, task.inputs, strict=True)):
        if (given := adapter.describe(array)) != planned:
            error = ValueError if given.dtype == planned.dtype else TypeError
            raise error(
                f"input {number} must have shape {planned.shape} and dtype {planned.dtype}, "
                f"as planned, got shape {given.shape} and dtype {given.dtype}"
            )
    if not task.outputs and adapter is not labelled.ADAPTER:
        task, _ = task_for(operator, task.inputs, (), None)
    return dispatch.execute(operator, task, adapter, arrays, out, forced, started)


def _assemble(fields: dict[str, Any]) -> Plan:
    made = object.__new__(Plan)
    for name, value in fields.items():
        object.__setattr__(made, name, value)
    return made


def plan(function: Callable[..., Any], /, *inputs: Any, **options: Any) -> Plan:
    """Validate a call once, raising just what the call would, and keep it to run later.

    Parameters
    ----------
    function : callable
        One of this library's operators.
    *inputs : array or Spec
        Only shapes, dtypes and the kind of array are read. A `Spec` counts as a
        NumPy array.
    **options
        The operator's options. An `out` is checked and may set the dtype, but is not kept.

    Returns
    -------
    Plan

    Examples
    --------
    >>> halve = plan(pool2d, Spec((8, 32, 32), "float32"), kernel_size=2)
    >>> halve.outputs
    (Spec(shape=(8, 16, 16), dtype=dtype('float32')),)
    >>> halve(np.ones((8, 32, 32), np.float32)).shape
    (8, 16, 16)
    """
    import inspect

    operator = next((op for op in BY_NAME.values() if op.function is function), None)
    if operator is None:
        raise TypeError(f"function must be one of acl_ops' {', '.join(BY_NAME)}; got {function!r}")
    signature = inspect.signature(function)
    bound = signature.bind(*inputs, **options)
    bound.apply_defaults()
    out, backend = bound.arguments.pop("out"), bound.arguments.pop("backend")
    values = tuple(bound.arguments.values())
    arity = sum(p.kind is p.POSITIONAL_ONLY for p in signature.parameters.values())

    dispatch.check_backend(backend)
    adapter, arrays = dispatch.accept(operator, tuple(map(_stand_in, values[:arity])))
    if adapter is labelled.ADAPTER:
        # Only their library knows how labels align, so ask it.
        adjusted = task = labelled.unchecked_task(operator.name, arrays)
        shape, dtype = adapter.describe(adapter.run(task, arrays, None, backend, None)[0])
        outputs = [Spec(shape, dtype if dtype in dtypes.ITEMSIZE else object)]
    else:
        operands = tuple(map(adapter.describe, arrays))
        task, _ = task_for(operator, operands, values[arity:], dispatch.out_dtype(adapter, out))
        adjusted = adapter.adjust(task)
        outputs = [Spec(*result) for result in adjusted.outputs]
    dispatch.checked_outs(operator, adjusted, adapter, arrays, out)
    return _assemble(
        {
            "_operator": operator,
            "_task": task,
            "_forced": backend,
            "backend": adapter.choose_backend(adjusted, arrays, backend),
            "outputs": tuple(outputs),
        }
    )


def _stand_in(x: Any) -> Any:
    """For a Spec, an array that takes no memory."""
    return np.broadcast_to(np.empty((), x.dtype), x.shape) if isinstance(x, Spec) else x
