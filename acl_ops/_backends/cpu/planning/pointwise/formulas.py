"""Builds a FormulaProgram: gives each register of a formula a port or a buffer."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from acl_ops._backends.cpu.drivers.programs import FormulaProgram
from acl_ops._backends.cpu.planning.pointwise.elementwise import Lanes, RowWork, plan_map
from acl_ops._backends.cpu.planning.pointwise.listing import Formula
from acl_ops._backends.cpu.planning.pointwise.numbers import Entry
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.planning.tiling.scratch import NO_BUFFER, Scratch, round_up
from acl_ops._backends.cpu.records.constants import WIDEST_VECTOR
from acl_ops._backends.cpu.records.structs import Argument, Instruction
from acl_ops._core.task import Task

#: The size of one chunk of all buffers and ports together: half of a small L1.
_CHUNK_BYTES = 16 << 10
#: So many lines in L1 take about as long as a copy through memory.
_LINES_PER_COPY = 3


def plan(task: Task[Formula], arrays: Sequence[Array]) -> Step:
    """Plan a formula. Its table of numbers is the array numbered after the last of these."""
    formula, count = task.op, len(task.inputs)
    # The table lies between the sources and the targets.
    port_of = {register: register for register in range(count)}
    port_of |= {register: count + 1 + n for n, register in enumerate(formula.results)}
    buffer_of, itemsizes = _shared_buffers(formula, port_of)
    element = sum(itemsizes) + sum(array.itemsize for array in arrays)
    chunk = round_up(_CHUNK_BYTES // element + 1, 2 * WIDEST_VECTOR)
    scratch = Scratch()
    buffers = [scratch.take(chunk * size) for size in itemsizes]

    def argument(x: int | Entry) -> Argument:
        if isinstance(x, Entry):
            return Argument(buffer=NO_BUFFER, port=count, offset=x.offset, itemsize=0)
        buffer = NO_BUFFER if x in port_of else buffers[buffer_of[x]]
        size = formula.itemsizes[x]
        return Argument(buffer=buffer, port=port_of.get(x, 0), offset=0, itemsize=size)

    make = partial(
        FormulaProgram,
        instructions=[
            Instruction(kernel=kernel, sources=len(sources), targets=len(targets))
            for _, kernel, sources, targets in formula.lines
        ],
        arguments=[argument(x) for line in formula.lines for x in line.sources + line.targets],
        chunk=chunk,
    )
    table = Array(len(arrays), "uint8", (0,) * len(arrays[0].strides), native=True)
    seen = [*arrays[:count], table, *arrays[count:]]
    lanes = [Lanes(0 if array is table else array.itemsize) for array in seen]
    slowness = 1 + len(formula.lines) // _LINES_PER_COPY
    work = RowWork(f"formula({formula.name})", ports.ABSENT, lanes, slowness)
    return plan_map(task.outputs[0].shape, seen, count + 1, work, make, scratch)


def _shared_buffers(formula: Formula, port_of: dict[int, int]) -> tuple[dict[int, int], list[int]]:
    """Give buffers to the registers without a port, and reuse each after its last read.

    Returns the number of each such register's buffer, and each buffer's itemsize.
    """
    last_line = {x: line for line in formula.lines for x in line.sources + line.targets}
    buffer_of: dict[int, int] = {}
    itemsizes: list[int] = []
    unused: dict[int, list[int]] = defaultdict(list)
    for line in formula.lines:
        for register in line.targets:
            if register not in port_of:
                if not (alike := unused[formula.itemsizes[register]]):
                    alike.append(len(itemsizes))
                    itemsizes.append(formula.itemsizes[register])
                buffer_of[register] = alike.pop()
        for x in {*line.sources, *line.targets}:
            if not isinstance(x, Entry) and x in buffer_of and last_line[x] is line:
                unused[formula.itemsizes[x]].append(buffer_of[x])
    return buffer_of, itemsizes
