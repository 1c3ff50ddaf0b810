"""Shares the plans of a resampling between images of many sizes, such as crops on their way to one.

Images have far fewer widths and heights than shapes. So a job is planned for each width, and the
terms of the rows for each height. Together they do just what a job for the whole shape would.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import Job, with_rows
from acl_ops._backends.cpu.planning import operators
from acl_ops._backends.cpu.planning.any_size.roles import AxisRoles
from acl_ops._backends.cpu.planning.weighted import resample, terms
from acl_ops._backends.cpu.planning.weighted.terms import Terms
from acl_ops._core.operand import Shape
from acl_ops._core.pipeline.lowering import Composite, lower
from acl_ops._core.pipeline.resample import Spaced
from acl_ops._core.spacing import Spacing
from acl_ops._core.task import Task

#: So many widths are kept, and as many heights. Random crops of photographs have some hundreds.
_KEPT_LENGTHS = 1024
#: An image with a longer side takes longer to resample than to plan for, and its tables are large.
_LONGEST_SIDE = 4096


class ResizableResampling:
    """Stands for a ResizableJob. `tuned` plans the job for a shape and some strides."""

    def __init__(
        self,
        stage: Task[Spaced],
        roles: AxisRoles,
        tuned: Callable[[Shape, Sequence[Shape]], Job],
    ) -> None:
        self._tuned, self._lane = tuned, resample.work_of(stage).lane
        self._example, self._size = stage.inputs[0].shape, stage.outputs[0].shape
        _, self._row, self._column, _ = roles.box_axes
        self._plane = roles.outer_axes[0] if roles.outer_axes else self._row
        self._order = [axis for axis in roles.order if self._example[axis] > 1]
        self._within_row = self._order[self._order.index(self._column) :]
        self._spacing = stage.op.spacings[stage.op.axes.index(self._row)]

    def sized(self, shape: Shape, strides: tuple[Shape, ...]) -> Job | None:
        own = strides[0]
        if not self._takes(shape, own):
            return None
        down, *ways = _rows(self._spacing, shape[self._row], self._lane)
        within_row = [own[axis] for axis in self._within_row]
        known = _jobs(self, shape[self._column], *ways, *within_row, *strides[1:])
        if not known:
            known.append(self._tuned(shape, strides))
        if known[0].copied_bytes:  # Those depend on the height.
            return None
        return with_rows(known[0], down, shape, own, own[self._row], own[self._plane])

    def _takes(self, shape: Shape, strides: Shape) -> bool:
        """Whether both sides change and nothing else differs, and the axes lie in order."""
        for axis, length in enumerate(shape):
            if axis in (self._row, self._column):
                if not 1 < length <= _LONGEST_SIDE or length == self._size[axis]:
                    return False
            elif length != self._example[axis]:
                return False
        faster = 0
        for axis in reversed(self._order):
            if abs(strides[axis]) <= faster:
                return False
            faster = abs(strides[axis])
        return True


def plan(
    task: Task[Any], roles: AxisRoles, tuned: Callable[[Shape, Sequence[Shape]], Job]
) -> ResizableResampling | None:
    """Returns None unless the task is one pass along two axes, whose results have a fixed size."""
    is_lowered = isinstance(task.op, Composite) and not operators.has_kernel(task.op)
    stage, *others = [each.task for each in lower(task).stages] if is_lowered else [task]
    if others or not isinstance(stage.op, Spaced) or {len(stage.windows), len(task.windows)} != {2}:
        return None
    if any(x.method == "cells" or x.transposed_to is not None for x in stage.op.spacings):
        return None
    return ResizableResampling(stage, roles, tuned)


@lru_cache(_KEPT_LENGTHS)
def _rows(spacing: Spacing, length: int, lane: str) -> tuple[Terms, int, bool]:
    """The terms for a height, and then what else of a job depends on it."""
    down = terms.of_lines(spacing.table(length), 1, lane)
    return down, resample.halvings(down), resample.enlarges(spacing, length)


@lru_cache(_KEPT_LENGTHS)
def _jobs(*key: Any) -> list[Job]:
    """A list that the first user of its key gives a job."""
    return []


isa.on_change.append(_jobs.cache_clear)
