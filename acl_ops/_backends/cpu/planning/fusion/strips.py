"""Gives each intermediate value its strip. Those that are not needed at once share one."""

from collections import Counter, defaultdict
from math import prod
from typing import NamedTuple

from acl_ops._backends.cpu.planning.fusion import timetable
from acl_ops._backends.cpu.planning.fusion.timetable import Shelf, Timetable
from acl_ops._backends.cpu.planning.scratch import MARGIN, Scratch
from acl_ops._backends.cpu.records.structs import Buffer, BufferBinding, Move
from acl_ops._core import layout
from acl_ops._core.fusion import Pipeline
from acl_ops._core.operand import Operand

_WHOLE = Shelf(doublings=0, first=0, advance=0, kept=0)


class Strips(NamedTuple):
    #: By value.
    strides: dict[int, tuple[int, ...]]
    bindings: dict[int, BufferBinding]
    #: By the number of the stage that they precede.
    moves: dict[int, list[Move]]
    buffers: list[Buffer]


def lay_out(pipeline: Pipeline, times: Timetable, order: list[int], scratch: Scratch) -> Strips:
    """`order` has the axes from slowest to fastest in memory."""
    operands = {
        value: Operand(times.strip_shape(pipeline, value), pipeline.values[value].dtype)
        for value in timetable.in_strips(pipeline)
    }
    users: dict[int, list[int]] = defaultdict(list)
    for number, stage in enumerate(pipeline.stages):
        for value in stage.needs + stage.targets:
            users[value].append(number)
    hosts = _hosts(operands, users, times)
    own = {host: scratch.take(operands[host].nbytes + 2 * MARGIN) for host in {*hosts.values()}}
    strips, guests = Strips({}, {}, defaultdict(list), [*own.values()]), Counter(hosts.values())

    for value, x in operands.items():
        buffer, shelf = own[hosts[value]], times.shelves.get(value, _WHOLE)
        strips.strides[value] = layout.dense_strides(x.shape, x.itemsize, order)
        pitch = strips.strides[value][times.axis]
        advance, kept = shelf.advance * pitch, shelf.kept * pitch
        offset = MARGIN - shelf.first * pitch
        strips.bindings[value] = BufferBinding(
            buffer=buffer, port=0, offset=offset, doublings=shelf.doublings, advance=advance
        )
        if not kept:
            continue
        lines = prod(x.shape[axis] for axis in order[: order.index(times.axis)])
        start, step = buffer["offset"] + MARGIN, advance + kept
        slide = Move(
            doublings=shelf.doublings,
            lines=lines,
            size=kept,
            source=start + advance,
            source_step=step,
            target=start,
            target_step=step,
        )
        before, after = strips.moves[users[value][0]], strips.moves[users[value][-1] + 1]
        if guests[hosts[value]] > 1:
            # The kept rows wait elsewhere while others have the buffer.
            strips.buffers.append(store := scratch.take(lines * kept))
            after.insert(0, slide | {"target": store["offset"], "target_step": kept})
            before.append(slide | {"source": store["offset"], "source_step": kept})
        else:
            after.insert(0, slide)
    return strips


def _hosts(
    operands: dict[int, Operand], users: dict[int, list[int]], times: Timetable
) -> dict[int, int]:
    """For each value, the first one that has its buffer. `users` are numbers of stages.

    A value can share only if it is made and read within one tick.
    """
    hosts = {}
    #: By size, each buffer's host and the last stage that uses it so far.
    busy_until: dict[int, dict[int, int]] = defaultdict(dict)
    for value, x in operands.items():
        hosts[value], shelf = value, times.shelves.get(value)
        if shelf and all(times.cadences[n].doublings == shelf.doublings for n in users[value]):
            alike = busy_until[x.nbytes]
            hosts[value] = next((h for h, last in alike.items() if last < users[value][0]), value)
            alike[hosts[value]] = users[value][-1]
    return hosts
