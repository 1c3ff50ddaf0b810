"""The description of what to launch for a task, which OpenCL and CUDA only carry out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any, NamedTuple

from acl_ops._backends.gpu.codegen.programs import Defines, Specialisation, declare
from acl_ops._backends.gpu.views import PACK, View, dense_view
from acl_ops._core import dtypes

#: Threads in a work group, where the device allows as many. Kernels size their local memory by it,
#: so the limits on local memory in `planning` assume this value.
GROUP = 256
#: The largest index for which kernels use 32 bits. It stops short of 2**31, since a kernel's last
#: group runs past the end. A program with 64-bit indices is called *wide*.
LARGEST_NARROW_INDEX = 2**31 - 2**16
#: The slot of a schedule's tables, which is the last.
TABLES = -1


class Divisor(NamedTuple):
    """A kernel divides by `value` with one multiplication (Granlund and Montgomery, 1994)."""

    value: int
    multiplier: int
    shift: int


class Start(NamedTuple):
    """Where an array begins: `offset` bytes from the first element of the buffer in `slot`."""

    slot: int
    offset: int


class Launch(NamedTuple):
    """One run of a kernel."""

    program: Specialisation
    kernel: str
    #: How many work groups run it.
    groups: int
    #: The kernel's inputs, then its outputs.
    arrays: tuple[Start, ...]
    #: The kernel's `Parameters` struct.
    parameters: bytes
    #: The numbers of a fused task that the parameters end with, as indices into `Fused.numbers`.
    numbers: tuple[int, ...] = ()


class Schedule(NamedTuple):
    """Launches to run in order. The slots are the task's inputs, its outputs, then scratch.

    If it has `tables`, those come last.
    """

    launches: tuple[Launch, ...]
    scratch_bytes: tuple[int, ...]
    #: The contents of a buffer that kernels only read, which stays on the device between calls.
    tables: bytes
    #: For the profiler: the names of the kernels, and the bytes that staging copies.
    name: str
    copied_bytes: int


class Builder:
    """Collects the launches and scratch buffers of a schedule."""

    def __init__(self, operands: int, group: int) -> None:
        self.group = group
        self.copied_bytes = 0
        self._operands = operands
        self._launches: list[Launch] = []
        self._scratch_bytes: list[int] = []
        self._tables = bytearray()
        self._names: list[str] = []
        #: How many of the scratch buffers are in use.
        self._held = 0

    def scratch(self, nbytes: int, idle: int | None = None) -> int:
        """Reserve a buffer and return its slot, or enlarge and return the slot `idle`."""
        if idle is None:
            number = self._held
            self._held += 1
        else:
            number = idle - self._operands
        if number == len(self._scratch_bytes):
            self._scratch_bytes.append(0)
        self._scratch_bytes[number] = max(self._scratch_bytes[number], nbytes)
        return self._operands + number

    @contextmanager
    def borrowing(self) -> Iterator[None]:
        """Let later launches reuse the scratch that is reserved inside this context."""
        held = self._held
        yield
        self._held = held

    def dense(self, shape: tuple[int, ...], dtype: str, order: Sequence[int]) -> View:
        """Reserve a gapless array whose axes lie in `order`, slowest first."""
        return dense_view(self.scratch(prod(shape) * dtypes.ITEMSIZE[dtype]), shape, dtype, order)

    def table(self, contents: bytes) -> Start:
        """Add a constant array, which can change without a new program."""
        start = Start(TABLES, len(self._tables))
        self._tables += contents + bytes(-len(contents) % PACK)
        return start

    def launch(
        self,
        name: str,
        files: tuple[str, ...],
        defines: Defines,
        kernel: str,
        threads: int,
        inputs: Sequence[Start],
        outputs: Sequence[Start],
        parameters: Any,
        wide: bool,
        text: str = "",
        numbers: Sequence[int] = (),
    ) -> None:
        """Add a launch of at least `threads` threads. `parameters` is a nest of named tuples."""
        constants = (*defines.items(), ("GROUP", self.group))
        packed, structs = _packed(parameters, wide)
        program = Specialisation(files, constants, structs, wide, len(inputs), len(outputs), text)
        arrays = (*inputs, *outputs)
        groups = -(-threads // self.group)
        self._launches.append(Launch(program, kernel, groups, arrays, packed, tuple(numbers)))
        self._names.append(f"{name}_{kernel}")

    def finish(self) -> Schedule:
        name = "+".join(dict.fromkeys(self._names))
        launches, scratch_bytes = tuple(self._launches), tuple(self._scratch_bytes)
        return Schedule(launches, scratch_bytes, bytes(self._tables), name, self.copied_bytes)


def is_wide(largest: int) -> bool:
    """Whether a kernel whose indices reach `largest` needs 64 bits for them."""
    return largest > LARGEST_NARROW_INDEX


def divisor(value: int, wide: bool) -> Divisor:
    shift = (value - 1).bit_length()
    bits = 64 if wide else 32
    return Divisor(value, -(-(1 << bits + shift) // value) - (1 << bits), shift)


#: The C declarations of parameters, by their type and the lengths of the arrays in them. To write
#: them again for each launch would take a fifth of its planning.
_declarations: dict[tuple[type | int, ...], str] = {}


def _packed(parameters: Any, wide: bool) -> tuple[bytes, str]:
    """The bytes of a nest of tuples and lists as a C struct, and that struct's declaration."""
    size = 8 if wide else 4
    members: list[bytes] = []
    form: list[type | int] = [type(parameters)]
    _append_members(parameters, size, members, form)
    if (key := tuple(form)) not in _declarations:
        _declarations[key] = declare(parameters)
    return b"".join(members), _declarations[key]


def _append_members(record: Any, size: int, members: list[bytes], form: list[type | int]) -> None:
    """Add the bytes of each of a record's members, and to `form` the length of each nested one."""
    mask = (1 << 8 * size) - 1
    for member in record:
        if isinstance(member, int):
            members.append((member & mask).to_bytes(size, "little"))
            continue
        form.append(len(member))
        if isinstance(member, bytes):
            members.append(member)
        else:
            _append_members(member, size, members, form)
