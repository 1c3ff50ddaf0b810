"""Plans the step from a window's sum to the result."""

from typing import NamedTuple

from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.axis import reduced_axis
from acl_ops._backends.cpu.planning.tiling.ports import ABSENT
from acl_ops._backends.cpu.planning.tiling.scratch import NO_BUFFER, Scratch
from acl_ops._backends.cpu.records.constants import DivideConstants, Kernel, ShiftConstants
from acl_ops._backends.cpu.records.structs import Averaging, Box, CellCounts
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import Total
from acl_ops._core.task import Task

#: The bits of a significand.
FLOAT32_BITS, FLOAT64_BITS = 24, 53
#: The divisors that are shifts, up to the most bytes whose sum fits int16.
_SHIFTS = {1 << bits: bits for bits in range(1, 8)}


class Means(NamedTuple):
    """How sums are divided. The fields without a comment are as in Averaging."""

    divide: Kernel
    #: The dtype that dividing leaves them in.
    lane: str
    join_words: Kernel
    add_padding: Kernel
    counted: bool
    #: The divisor of every window, or None where they differ.
    divisor: int | None
    count_padding: bool
    rows: Window
    columns: Window

    def averaging(self, sum_size: int, tile: Box, scratch: Scratch) -> Averaging:
        """The driver's record for tiles of this shape, with its tables taken from `scratch`."""
        size = 8 if dtypes.ITEMSIZE[self.lane] == 8 else 4
        uniform = self.divisor is not None
        # With one divisor for all, the driver may divide a whole tile as one row.
        joined_rows = tile.planes * tile.rows if uniform and not self.counted else 1

        def counts() -> CellCounts:
            return CellCounts(
                rows=scratch.take(size * tile.rows),
                columns=scratch.take(size * tile.columns * tile.channels * joined_rows),
            )

        unused = CellCounts(rows=NO_BUFFER, columns=NO_BUFFER)
        return Averaging(
            join_words=self.join_words,
            add_padding=self.add_padding,
            divide=self.divide,
            sum_size=sum_size,
            mean_size=dtypes.ITEMSIZE[self.lane],
            divisor_size=size,
            counted=self.counted,
            uniform=uniform,
            divisor=self.divisor or 1,
            count_padding=self.count_padding,
            rows=reduced_axis(self.rows),
            columns=reduced_axis(self.columns),
            divisors=counts(),
            inside=unused if self.add_padding is ABSENT else counts(),
            one=scratch.take(size if self.counted else 0),
        )


def plan(
    task: Task[Pool], total: Total, sums: Reduction, rows: Window, columns: Window
) -> Means | None:
    """Choose the division for windows in memory order. None if converting is enough."""
    result, count_padding = task.outputs[0].dtype, task.op.count_padding
    if not total.divides and (result in dtypes.FLOATS) == (sums.lane in dtypes.FLOATS):
        return None
    in_words = len(sums.streams) == 2 and sums.lane == "int64"
    counted = len(sums.streams) == 2 and not in_words
    windows = rows, columns
    cells = rows.size * columns.size
    padless = not any(window.is_padded for window in windows)
    adds_padding = counted and count_padding and not padless
    divisor = _common_divisor(rows, columns, count_padding)
    if not total.divides or counted:
        divisor = None if adds_padding else 1

    if result in dtypes.FLOATS:
        narrow = result != "float64" and dtypes.ITEMSIZE[sums.lane] < 8
        lane = "float32" if narrow else "float64"
        name = f"divide {'float64' if in_words else sums.lane} {lane}"
        ending = DivideConstants(rooted=total.squares and total.divides, rounded=False)
        divide = ports.kernel("divide", name, ending)
    else:
        divide, lane = _integer_division(sums.lane, dtypes.ITEMSIZE[result], cells, divisor)
    return Means(
        divide=divide,
        lane=lane,
        join_words=ports.kernel("divide", "join_words") if in_words else ABSENT,
        add_padding=ports.kernel("divide", f"add_padding {lane}") if adds_padding else ABSENT,
        counted=counted,
        divisor=divisor,
        count_padding=count_padding,
        rows=rows,
        columns=columns,
    )


def of_floats(lane: str, rows: Window, columns: Window, count_padding: bool) -> Means:
    """A plain division, in the dtype of the sums."""
    ending = DivideConstants(rooted=False, rounded=False)
    return Means(
        divide=ports.kernel("divide", f"divide {lane} {lane}", ending),
        lane=lane,
        join_words=ABSENT,
        add_padding=ABSENT,
        counted=False,
        divisor=_common_divisor(rows, columns, count_padding),
        count_padding=count_padding,
        rows=rows,
        columns=columns,
    )


def _common_divisor(rows: Window, columns: Window, count_padding: bool) -> int | None:
    alike = (
        w.reach <= w.length + w.after if count_padding else not w.is_padded for w in (rows, columns)
    )
    return rows.size * columns.size if all(alike) else None


def _integer_division(sums: str, size: int, cells: int, divisor: int | None) -> tuple[Kernel, str]:
    """Returns the kernel that rounds quotients to integers of `size` bytes, and its lane."""
    if sums == "int16" and divisor in _SHIFTS:
        return ports.kernel("divide", "shift", ShiftConstants(bits=_SHIFTS[divisor])), "int8"
    rounded = DivideConstants(rooted=False, rounded=True)
    # A quotient that is no tie lies 1 / (2 * cells) or more from one: the float must resolve that.
    bits = 8 * size + (cells - 1).bit_length() + 1
    if bits <= FLOAT32_BITS and sums != "int64":
        return ports.kernel("divide", f"divide {sums} float32", rounded), "int32"
    if bits <= FLOAT64_BITS or sums != "int64":
        return ports.kernel("divide", f"divide {sums} float64", rounded), "int64"
    return ports.kernel("divide", "divide_exactly"), "int64"
