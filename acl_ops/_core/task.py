"""What to compute, fully validated, and independent of memory layout and array library."""

from collections.abc import Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand

OpT = TypeVar("OpT", bound=Op)
#: Arrays of any one library.
Arrays: TypeAlias = tuple[Any, ...]


class Task(NamedTuple, Generic[OpT]):
    """An Op on certain shapes and dtypes.

    Back ends take shapes, dtypes and windows from here and never ask the Op again: those of a
    piece differ from what it would say, and so do the dtypes on a device without 64 bits.
    """

    op: OpT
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


def task_of(op: OpT, inputs: Sequence[Operand]) -> Task[OpT]:
    """Raises the Op's errors for inputs that it does not suit."""
    windows = op.windows(inputs)
    outputs = op.outputs(inputs, windows)
    op.check(windows, outputs)
    return Task(op, tuple(inputs), outputs, windows)
