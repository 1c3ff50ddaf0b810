"""What to compute, fully validated, and independent of memory layout and array library."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand

_Op = TypeVar("_Op", bound=Op)
_Op_co = TypeVar("_Op_co", bound=Op, covariant=True)
#: Arrays of any one library.
Arrays: TypeAlias = tuple[Any, ...]
#: No process can address more, and planning's multiples of such a size still fit 64 bits.
_MOST_RESULT_BYTES = 1 << 56


class Task(NamedTuple, Generic[_Op_co]):
    """An Op on certain shapes and dtypes.

    Back ends take shapes, dtypes and windows from here and never ask the Op again: those of a
    piece differ from what it would say, and so do the dtypes on a device without 64 bits.
    """

    op: _Op_co
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    #: One for each of `op.axes`.
    windows: tuple[Window, ...]

    @property
    def operands(self) -> tuple[Operand, ...]:
        return self.inputs + self.outputs

    @property
    def is_empty(self) -> bool:
        return 0 in self.outputs[0].shape

    @property
    def is_piece(self) -> bool:
        """Whether its windows are not what its Op says, so that no other Op can stand for it."""
        return self.windows != self.op.windows(self.inputs)

    def with_first_axis(self) -> "Task[_Op_co]":
        """The same task, as `Op.with_first_axis` has it. Kernels for planes can then take lines."""
        inputs, outputs = (
            tuple(Operand((1, *x.shape), x.dtype) for x in side)
            for side in (self.inputs, self.outputs)
        )
        return Task(self.op.with_first_axis(), inputs, outputs, (Window(1, 1), *self.windows))

    def with_mask(self) -> "Task[_Op_co]":
        """The task that a back end runs, if the Op is a masked Summary."""
        masks = (Operand(side[0].shape, "bool") for side in (self.inputs, self.outputs))
        return self._replace(inputs=(*self.inputs, next(masks)), outputs=(*self.outputs, *masks))

    def narrowed(self, lacking: frozenset[str]) -> "Task[_Op_co]":
        """This task for a device without those 64-bit dtypes."""
        if not any(y.dtype in lacking for y in self.outputs):
            return self
        outputs = tuple(Operand(y.shape, dtypes.narrowed(y.dtype, lacking)) for y in self.outputs)
        _check(self.op, self.windows, outputs)
        return self._replace(outputs=outputs)


def unchecked_task(op: _Op, inputs: Sequence[Operand]) -> Task[_Op]:
    """The task of an Op that we made ourselves, to which the limits on callers do not apply."""
    windows = op.windows(inputs)
    return Task(op, tuple(inputs), op.outputs(inputs, windows), windows)


def task_of(op: _Op, inputs: Sequence[Operand]) -> Task[_Op]:
    """The task of an Op on some inputs. Raises the Op's errors if they do not suit it."""
    _, _, outputs, windows = task = unchecked_task(op, inputs)
    _check(op, windows, outputs)
    for result in outputs:
        # To compare a symbolic size would tie a graph to the answer.
        if isinstance(nbytes := result.nbytes, int) and nbytes > _MOST_RESULT_BYTES:
            grown = next((window for window in windows if window.outputs > window.length), None)
            advice = "a smaller size" if grown and grown.spacing else "less padding"
            raise ValueError(
                f"a result can have at most {_MOST_RESULT_BYTES} bytes, but that of "
                f"{' and '.join(op.names)} would be {result.dtype} of shape {result.shape}; "
                f"use {advice if grown else 'smaller inputs'}"
            )
    return task


def _check(op: Op, windows: Sequence[Window], outputs: Sequence[Operand]) -> None:
    """A symbolic length cannot be compared, so one that has room for the window stands for it."""
    examples = [
        op.window(number, op.window(number, 1).span + 1) if window.is_symbolic else window
        for number, window in enumerate(windows)
    ]
    op.check(examples, outputs)
