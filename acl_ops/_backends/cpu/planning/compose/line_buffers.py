"""Gives each intermediate value a line buffer. Those that are not needed at once share one."""

from collections import Counter, defaultdict
from math import prod
from typing import NamedTuple

from acl_ops._backends.cpu.planning.compose import timetable
from acl_ops._backends.cpu.planning.compose.timetable import RowWindow, Timetable
from acl_ops._backends.cpu.planning.tiling.scratch import MARGIN, Scratch
from acl_ops._backends.cpu.records.structs import Buffer, BufferBinding, Move
from acl_ops._core import layout
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.stages import Pipeline

#: The rows of a value that is held whole never move.
_WHOLE = RowWindow(doublings=0, first=0, advance=0, kept=0)


class LineBuffers(NamedTuple):
    """Where the intermediate values lie, and how the rows that they keep are moved."""

    #: The strides and the binding of each value.
    strides: dict[int, tuple[int, ...]]
    bindings: dict[int, BufferBinding]
    #: The moves that precede each stage, by its number.
    moves: dict[int, list[Move]]
    buffers: list[Buffer]


def lay_out(
    pipeline: Pipeline, times: Timetable, order: list[int], scratch: Scratch
) -> LineBuffers:
    """Take the buffers from `scratch`. `order` has the axes from slowest to fastest in memory."""
    operands = {
        value: Operand(times.buffer_shape(pipeline, value), pipeline.values[value].dtype)
        for value in timetable.buffered_values(pipeline)
    }
    users: dict[int, list[int]] = defaultdict(list)
    for number, stage in enumerate(pipeline.stages):
        for value in stage.sources + stage.targets:
            users[value].append(number)
    owners = _buffer_owners(operands, users, times)
    own = {owner: scratch.take(operands[owner].nbytes + 2 * MARGIN) for owner in {*owners.values()}}
    laid, sharers = (
        LineBuffers({}, {}, defaultdict(list), [*own.values()]),
        Counter(owners.values()),
    )

    for value, x in operands.items():
        buffer, rows = own[owners[value]], times.row_windows.get(value, _WHOLE)
        laid.strides[value] = layout.dense_strides(x.shape, x.itemsize, order)
        pitch = laid.strides[value][times.axis]
        advance, kept = rows.advance * pitch, rows.kept * pitch
        offset = MARGIN - rows.first * pitch
        laid.bindings[value] = BufferBinding(
            buffer=buffer, port=0, offset=offset, doublings=rows.doublings, advance=advance
        )
        if not kept:
            continue
        lines = prod(x.shape[axis] for axis in order[: order.index(times.axis)])
        start, step = buffer["offset"] + MARGIN, advance + kept
        slide = Move(
            doublings=rows.doublings,
            lines=lines,
            size=kept,
            source=start + advance,
            source_step=step,
            target=start,
            target_step=step,
        )
        before, after = laid.moves[users[value][0]], laid.moves[users[value][-1] + 1]
        if sharers[owners[value]] > 1:
            # The kept rows wait elsewhere while others have the buffer.
            laid.buffers.append(store := scratch.take(lines * kept))
            after.insert(0, slide | {"target": store["offset"], "target_step": kept})
            before.append(slide | {"source": store["offset"], "source_step": kept})
        else:
            after.insert(0, slide)
    return laid


def _buffer_owners(
    operands: dict[int, Operand], users: dict[int, list[int]], times: Timetable
) -> dict[int, int]:
    """The owner of each value's buffer: the first value in it. `users` are numbers of stages.

    A value can share only if it is made and read within one tick.
    """
    owners = {}
    # For each size, the owner of each buffer and the last stage that uses that buffer so far.
    busy_until: dict[int, dict[int, int]] = defaultdict(dict)
    for value, x in operands.items():
        owners[value], rows = value, times.row_windows.get(value)
        if rows and all(times.schedules[n].doublings == rows.doublings for n in users[value]):
            alike = busy_until[x.nbytes]
            owners[value] = next((h for h, last in alike.items() if last < users[value][0]), value)
            alike[owners[value]] = users[value][-1]
    return owners
