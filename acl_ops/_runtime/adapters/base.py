"""What the runtime asks of each kind of array."""

from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.report import Report
from acl_ops._core.tasks import Operand, Task

Arrays = tuple[Any, ...]


class Adapter(ABC):
    """Unwraps one kind of array for a back end, and wraps the results again."""

    def admits(self, other: "Adapter") -> bool:
        """Whether arrays of another kind may join a call on this one."""
        return False

    def suited_to(self, x: Any) -> "Adapter":
        """This adapter, or its variant for the device that `x` is on."""
        return self

    def lend(self, inputs: Arrays) -> Arrays:
        """NumPy views to make a whole call on, if there is a cheap way to get them."""
        return ()

    def lend_for_writing(self, outs: Arrays) -> Arrays:
        """As `lend`, for a call's `out`."""
        return ()

    def note_written(self, outs: Arrays) -> None:  # noqa: B027
        """Tell the library that a kernel wrote to these arrays behind its back."""

    def adopt(self, result: Any) -> Any:
        """Wrap what a call on lent views returned: an array, a scalar or a named pair."""
        return result

    def accept(self, inputs: Arrays) -> Arrays:
        """Return the inputs as arrays of this kind, or raise TypeError if they cannot mix."""
        return inputs

    @abstractmethod
    def constant(self, value: NDArray[Any], like: Any) -> Any:
        """Turn a scalar, given as a 0-d NumPy array, into an array that can join `like`."""

    def cast(self, x: Any, like: Any) -> Any:
        """`x` in the dtype of `like`, which NumPy may not know."""
        return x.astype(like.dtype)

    def describe(self, x: Any) -> Operand:
        return Operand(tuple(x.shape), dtypes.name_of(x.dtype))

    def adjust(self, task: Task) -> Task:
        """Change the defaults that differ for this kind of array."""
        return task

    @abstractmethod
    def check_out_type(self, out: Any) -> None:
        """Raise TypeError unless `out` is an array that results of this kind can go into."""

    @abstractmethod
    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        """Refuse `outs` that are read-only, on another device, or overlap themselves."""

    @abstractmethod
    def choose_backend(self, task: Task, inputs: Arrays, forced: str | None) -> str:
        """Name the back end that `run` would use, or raise BackendError."""

    @abstractmethod
    def run(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        forced: str | None,
        report: Report | None,
    ) -> Arrays:
        """Return the results, which are `outs` if given. They may overlap the inputs."""

    def run_chunk(self, task: Task, inputs: Arrays, forced: str | None) -> Arrays:
        """Run under a scheduler that keeps the cores busy itself."""
        return self.run(task, inputs, None, forced, None)


def library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def type_name(x: Any) -> str:
    """A name for error messages, such as `torch.Tensor`."""
    return f"{library_of(type(x))}.{type(x).__name__}".removeprefix("builtins.")
