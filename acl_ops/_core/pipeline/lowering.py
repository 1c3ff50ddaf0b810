"""Turns an operator into a Pipeline of primitives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.pointwise import Arithmetic
from acl_ops._core.pipeline.stages import Pipeline, Stage
from acl_ops._core.task import Task, unchecked_task


class Value(NamedTuple):
    """An array or a number in a pipeline that is being written."""

    number: int
    dtype: str


class Composite(Op):
    """An Op that is made of others.

    With `lower` it runs on every back end, has gradients and can be fused.
    """

    def lower(
        self, steps: "Lowering", windows: Sequence[Window], *inputs: Value
    ) -> Sequence[Value]:
        """Add the steps that make the results, and return those.

        `windows` are the Op's own. Their lengths may be symbolic, as for `Op.window`.
        """
        raise NotImplementedError


class Lowering:
    """Writes a Pipeline, stage by stage.

    A Composite for which a back end `has_kernel` stays one stage. The `lacking` dtypes are replaced
    by their narrower kin.
    """

    def __init__(
        self,
        inputs: Sequence[Operand],
        has_kernel: Callable[[Op], bool] = lambda op: False,
        lacking: frozenset[str] = frozenset(),
    ) -> None:
        self._has_kernel, self._lacking = has_kernel, lacking
        self._ndim = max(len(x.shape) for x in inputs)
        self._values: list[Operand] = []
        self._stages: list[Stage] = []
        self._numbers: list[int] = []
        self._constants: dict[int, float] = {}
        self.inputs = [self._new(x) for x in inputs]

    def apply(self, op: Op, *inputs: Value, dtypes: Sequence[str] = ()) -> Sequence[Value]:
        """Add an Op, and return its results. `dtypes` are theirs, if not what the Op says."""
        task = unchecked_task(op, [self._values[x.number] for x in inputs])
        wanted = dtypes or [self.narrowed(y.dtype) for y in task.outputs]
        if isinstance(op, Composite) and not self._has_kernel(op):
            return [*map(self.cast, op.lower(self, task.windows, *inputs), wanted)]
        outputs = tuple(Operand(task.outputs[0].shape, dtype) for dtype in wanted)
        results = [self._new(y) for y in outputs]
        sources, targets = (tuple(x.number for x in side) for side in (inputs, results))
        self._stages.append(Stage(task._replace(outputs=outputs), sources, targets))
        return results

    def compute(self, function: str, *operands: Value | float, dtype: str | None = None) -> Value:
        """Add one of Arithmetic's functions. Numbers must be exact in its dtype.

        That is by default the dtype of the first array, not counting the condition of "where".
        """
        typed = operands[1:] if function == "where" else operands
        dtype = self.narrowed(dtype or next(x.dtype for x in typed if isinstance(x, Value)))
        sources = (x if isinstance(x, Value) else self.number(dtype, x) for x in operands)
        return self.apply(Arithmetic(function=function, dtype=dtype), *sources)[0]

    def cast(self, x: Value, dtype: str) -> Value:
        return x if x.dtype == self.narrowed(dtype) else self.compute("astype", x, dtype=dtype)

    def full_like(self, x: Value, number: Value | float, dtype: str) -> Value:
        return self.compute("where", self.cast(x, "bool"), number, number, dtype=dtype)

    def number(self, dtype: str, constant: float | None = None) -> Value:
        """A constant, or without one the next of the numbers that each call gives."""
        value = self._new(Operand((), dtype))
        self._numbers.append(value.number)
        if constant is not None:
            self._constants[value.number] = constant
        return value

    def is_number(self, x: Value) -> bool:
        return x.number in self._numbers

    def finished(self, results: Sequence[Value], dtypes: Sequence[str]) -> Pipeline:
        """The pipeline, whose results are these values in those dtypes."""
        numbers: list[int] = []
        for y, dtype in zip(results, dtypes, strict=True):
            is_own = y.dtype == dtype and y not in self.inputs and y.number not in numbers
            numbers.append((y if is_own else self.compute("astype", y, dtype=dtype)).number)
        inputs = range(len(self.inputs))
        return Pipeline(
            self._values, self._stages, inputs, self._numbers, self._constants, tuple(numbers)
        )

    def narrowed(self, dtype: str) -> str:
        """The dtype, or its narrower kin where that is lacking."""
        return dtypes.narrowed(dtype, self._lacking)

    def _new(self, x: Operand) -> Value:
        self._values.append(Operand((1,) * (self._ndim - len(x.shape)) + x.shape, x.dtype))
        return Value(len(self._values) - 1, x.dtype)


def lower(task: Task[Any], **options: Any) -> Pipeline:
    """The pipeline of a Composite's task. The options are those of Lowering."""
    steps = Lowering(task.inputs, **options)
    results = task.op.lower(steps, task.windows, *steps.inputs)
    return steps.finished(results, [y.dtype for y in task.outputs])
