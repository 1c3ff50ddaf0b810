"""What the runtime asks of each kind of array."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from acl_ops._backends import gpu
from acl_ops._core import dtypes
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report, configuring
from acl_ops._core.task import Arrays, Task, task_of
from acl_ops._runtime import cache
from acl_ops._runtime.operators import Operator, Request

if TYPE_CHECKING:
    from acl_ops._core.pipeline.pointwise import Arithmetic

#: Takes the inputs, the outs if any, and a Report while profiling. Returns the results, which
#: are the outs if given. It serves all arrays of one signature, so it must itself check
#: whatever else can differ between them, and it keeps none of them alive.
Run: TypeAlias = Callable[[Arrays, Arrays | None, Report | None], Arrays]
#: Runs a prepared call on other inputs of the same `Kind.family`, with no outs and no Report. It
#: returns None if those need preparing themselves, or may be in error.
RunResized: TypeAlias = Callable[[Arrays], Arrays | None]


class Call(NamedTuple):
    """A public call whose inputs a kind has accepted."""

    operator: Operator
    inputs: Arrays
    options: tuple[Any, ...]
    out: Any
    backend: str | None


class Policy(NamedTuple):
    """How a task is to be run."""

    #: The back end that the caller forced.
    backend: str | None
    #: Lowers the thread limit unless 0, under a scheduler that keeps the cores busy itself.
    threads: int = 0
    #: The public function, for the profile of work that a library will run later.
    caller: str = ""


class Outline(NamedTuple):
    """What a call would do."""

    op: Op
    outputs: tuple[Operand, ...]
    backend: str
    #: The names of the input's axes, if the options refer to any by name.
    dims: tuple[Hashable, ...] | None = None
    #: The names of the axes with windows, if their numbers differ between the input's variables.
    named_axes: tuple[Hashable, ...] | None = None


class _Validated(NamedTuple):
    """A valid call: its Op as it was built, and the task that it means for its kind of array."""

    op: Op
    task: Task[Any]
    outs: Arrays | None
    request: Request


class Prepared(NamedTuple):
    run: Run
    #: For the profiler. There are none where `run` makes another call, which has its own event.
    operands: tuple[Operand, ...]
    run_resized: RunResized | None = None


class Kind(ABC):
    """One kind of array."""

    #: Whether NumPy arrays may join a call on this kind.
    admits_numpy = False
    #: Whether it takes over any call that it is part of.
    admits_any = False

    def suited_to(self, x: Any) -> "Kind":
        """This kind, or its variant for the device that `x` is on."""
        return self

    def signature(self, arrays: Arrays) -> Hashable:
        """All that validation and `prepare` read of these arrays, their classes included.

        The first has this kind. If the others do not, it may raise AttributeError. None says
        that what is prepared for them cannot be used again.
        """
        return None

    def family(self, inputs: Arrays) -> Hashable:
        """The `signature` without lengths and strides, if the kind's calls can `run_resized`."""
        return None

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

    def check_readable(self, option: Any) -> None:
        """Refuse an array among the options, such as a footprint, that reading would crash on."""
        return

    def check_item(self, x: Any) -> None:
        """Refuse an item of a list whose cells would mean something else in a NumPy array."""
        return

    def held(self, x: Any) -> Any:
        """The array inside, if a fused function can be given `x` with a stand-in there."""
        return x

    def holding(self, x: Any, data: Any) -> Any:
        """`x`, with other data than it `held`."""
        raise NotImplementedError

    def likeness(self, x: Any) -> Hashable:
        """All that decides what arithmetic on `x` gives, besides its shape and values.

        None says that a fused function has to run on the array itself.
        """
        return None

    @abstractmethod
    def outline(self, call: Call) -> Outline:
        """Raise just what the call would."""

    @abstractmethod
    def prepare_call(self, call: Call) -> Prepared: ...


class TaskKind(Kind):
    """A kind whose shapes and dtypes say what a call means, so that the call is a Task."""

    #: Whether the library divides a number by an array as the number times the reciprocal.
    inverts_divisors = False
    #: What its comparisons give.
    truth_dtype = "bool"

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        """An array of zeros and of `like`'s likeness, with no elements unless it has no axes."""
        raise NotImplementedError

    def settings_reader(self, x: Any) -> Callable[[], Hashable] | None:
        """What reads the library's settings that change steps on `x`, such as `torch.no_grad`."""
        return None

    def agrees_on(self, op: "Arithmetic", operands: Sequence[Operand | None], like: Any) -> bool:
        """Whether the library computes as `op` says. None stands for a number."""
        return True

    def is_odd_number(self, function: str, number: Any, dtype: str) -> bool:
        """Whether the library treats it unlike 1, in that function with results of that dtype."""
        return False

    def clips_as_extremes(self, bounds: Sequence[Any]) -> bool:
        """Whether its clip is a maximum and a minimum, for these numbers, arrays or stand-ins."""
        return True

    def reciprocal(self, number: Any, like: Any) -> Any:
        """What the library multiplies such an array by, to divide it by the number. Else None."""

    def takes_fused(self, task: Task[Any], samples: Arrays) -> bool:
        """Whether there are kernels for a Fused task."""
        return self.choose_backend(task, self.accept(samples), None) != "array_api"

    def is_masked(self, inputs: Arrays) -> bool:
        return False

    def adjust(self, task: Task[Any], inputs: Arrays) -> Task[Any]:
        """Change what differs for this kind of array."""
        return task

    @abstractmethod
    def check_out_type(self, out: Any) -> None:
        """Raise TypeError unless `out` is an array that results of this kind can go into."""

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        """Refuse `outs` that are read-only, on another device, or overlap themselves."""

    @abstractmethod
    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        """The back end for these inputs and outs, or BackendError."""

    @abstractmethod
    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        """Make the function that runs a task on arrays with the signature of these.

        The outs may overlap the inputs.
        """

    def outline(self, call: Call) -> Outline:
        op, task, _, _ = self.validate(call)
        return Outline(op, task.outputs, self.choose_backend(task, call.inputs, call.backend))

    def prepare_call(self, call: Call) -> Prepared:
        _, task, outs, request = self.validate(call)
        policy = Policy(call.backend, caller=call.operator.name)
        run = self.recall(task, call.inputs, outs, policy)
        is_resizable = not outs and self.family(call.inputs)
        resized = self.resizer(task, request, call.inputs, policy) if is_resizable else None
        return Prepared(run, task.operands, resized)

    def resizer(
        self, task: Task[Any], request: Request, inputs: Arrays, policy: Policy
    ) -> RunResized | None:
        """`Prepared.run_resized` for a task that has just been prepared."""
        return None

    def run(
        self,
        task: Task[Any],
        inputs: Arrays,
        outs: Arrays | None,
        policy: Policy,
        report: Report | None = None,
    ) -> Arrays:
        """Run a task that needs no validation, as a wrapper does on what it holds."""
        if report is None:
            return self.recall(task, inputs, outs, policy)(inputs, outs, None)
        with configuring(report):
            run = self.recall(task, inputs, outs, policy)
        return run(inputs, outs, report)

    def recall(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        """What `prepare` makes, from the cache if it is there."""
        facts = self.signature(inputs + (outs or ()))
        slot = cache.slot(facts, task, policy, gpu.inherits_opencl) if facts else cache.Slot()
        slot.value = run = slot.value or self.prepare(task, inputs, outs, policy)
        return run

    def request(self, call: Call) -> Request:
        return Request(tuple(map(self.describe, call.inputs)))

    def validate(self, call: Call) -> _Validated:
        request = self.request(call)
        if found := call.operator.sizes_by_dimension(call.options):
            raise TypeError(
                f"{found[1]}={call.options[found[0]]!r} names dimensions, which only an xarray "
                f"DataArray or Dataset has, but x is a {type_name(call.inputs[0])}; pass numbers, "
                "with axes"
            )
        if call.out is not None and not isinstance(call.out, tuple | list):
            self.check_out_type(call.out)
            request.out_dtype = self.describe(call.out).dtype
        op = call.operator.build(request, *call.options)
        meant = op.with_missing_cells() if self.is_masked(call.inputs) else op
        task = self.adjust(task_of(meant, request.inputs), call.inputs)
        outs = None if call.out is None else self._checked_outs(call, task)
        return _Validated(op, task, outs, request)

    def _checked_outs(self, call: Call, task: Task[Any]) -> Arrays:
        if len(task.outputs) == 1:
            outs = (call.out,)
        elif isinstance(call.out, tuple | list) and len(call.out) == len(task.outputs):
            outs = tuple(call.out)
        else:
            raise TypeError(
                f"out must be a tuple of arrays ({', '.join(call.operator.results._fields)}), "
                f"got {type(call.out).__name__}"
            )
        for out in outs:
            self.check_out_type(out)
        for (shape, dtype), wanted in zip(map(self.describe, outs), task.outputs, strict=True):
            if dtype != wanted.dtype:
                raise TypeError(f"out must have dtype {wanted.dtype}, got {dtype}")
            if shape != wanted.shape:
                raise ValueError(f"out must have shape {wanted.shape}, got {shape}")
        self.check_writable(outs, call.inputs)
        return outs


def library_of(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def is_data_frame(cls: type) -> bool:
    """Whether a class is a table of named columns, as in pandas, polars and Arrow."""
    return hasattr(cls, "__dataframe__") or hasattr(cls, "columns")


def is_on_host(x: Any) -> bool:
    """Whether an array that speaks DLPack is on the CPU, which is device type 1 there."""
    return bool(x.__dlpack_device__()[0] == 1)


def type_name(x: Any) -> str:
    """A name for error messages, such as `torch.Tensor`."""
    return f"{library_of(type(x))}.{type(x).__name__}".removeprefix("builtins.")


def mixing_error(a: Any, b: Any) -> TypeError:
    return TypeError(
        f"the inputs are a {type_name(a)} and a {type_name(b)}; convert one to the other's library"
    )
